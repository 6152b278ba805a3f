#include "agentd/record/counters.h"

#include "agentd/base/wire_table.h"
#include "common/saturating.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The main thread's figures must be of about the same time as the others, to stand beside them. */
#define LEAST_MAIN_SHARE 0.9

enum { UNKNOWN = -1, MILLION = 1000000, CPU_LIST_BYTES = 512 };

static int64_t count_of(uint64_t count, bool known)
{
    return known && count <= SATURATING_MAX ? (int64_t)count : UNKNOWN;
}

static void fill_counts(Wire__Counters *table, size_t row, const struct rank *rank)
{
    const struct segment_counters *counters = &rank->counters;
    table->covered_ns[row] = min_u64(counters->covered_ns, rank->totals.window_ns);
#define FILL_COUNT(name) table->name[row] = count_of(counters->counts.name, table->covered_ns[row]);
    COUNTERS_OF_KERNEL(FILL_COUNT)
    table->accelerators[row] = counters->accelerators;
    table->others_rss_bytes[row] = min_u64(counters->others_rss_bytes, rank->peak_rss_bytes);
}

/* Time that no reading has accounted for may all have been blocked. */
static void fill_main_thread(Wire__Counters *table, size_t row, const struct rank *rank)
{
    const struct segment_main_thread *thread = &rank->counters.main_thread;
    const uint64_t compute_ns = rank->totals.window_ns - rank->totals.mpi_ns;
    const uint64_t least_ns = min_u64(thread->blocked_ns, compute_ns);
    const bool bounded = thread->covered_ns || thread->blocked_ns || thread->awake_ns;
    const bool known =
        thread->covered_ns > saturating_scaled(table->covered_ns[row], LEAST_MAIN_SHARE);
    table->blocked_ns[row] = count_of(least_ns, bounded);
    table->blocked_max_ns[row] =
        count_of(max_u64(least_ns, saturating_between(thread->awake_ns, compute_ns)), bounded);
    table->core_wait_ns[row] =
        count_of(min_u64(thread->core_wait_ns, rank->totals.window_ns), known);
    table->main_cpu_ns[row] = count_of(min_u64(thread->cpu_ns, rank->totals.window_ns), known);
}

static double running_share(const struct segment_event *event)
{
    return saturating_share(0, event->running_ns, event->enabled_ns);
}

static int64_t scaled_count(const struct segment_event *event)
{
    return event->running_ns ? (int64_t)saturating_scaled(event->count, 1 / running_share(event))
                             : UNKNOWN;
}

static void fill_hardware(Wire__Counters *table, size_t row, const struct rank *rank)
{
    const struct segment_counters *counters = &rank->counters;
#define FILL_EVENT(name) table->name[row] = scaled_count(&counters->events[SEGMENT_EVENT_##name]);
    COUNTERS_OF_HARDWARE(FILL_EVENT)
    uint32_t *least_ppm = &table->hardware_share_ppm[row];
    for (size_t i = 0; i < SEGMENT_EVENTS; i++) {
        const struct segment_event *event = &counters->events[i];
        const uint64_t ppm = max_u64(saturating_scaled(MILLION, running_share(event)), 1);
        if (event->running_ns && (!*least_ppm || ppm < *least_ppm))
            *least_ppm = (uint32_t)ppm;
    }
    table->hardware[row] = counters->hardware <= SEGMENT_HARDWARE_FAILED ? counters->hardware : 0;
    table->hardware_covered_ns[row] =
        min_u64(counters->hardware_covered_ns, rank->totals.window_ns);
}

static uint32_t count_cpus(const struct segment_cpus *cpus)
{
    uint32_t count = 0;
    for (size_t i = 0; i < SEGMENT_CPU_WORDS; i++)
        count += cpus->words[i] ? (uint32_t)__builtin_popcountll(cpus->words[i]) : 0;
    return count;
}

static char *list_cpus(const struct segment_cpus *cpus)
{
    char text[CPU_LIST_BYTES] = "", *end = text;
    for (uint32_t cpu = 0, left = count_cpus(cpus); left > 0; cpu++) {
        if (!cpus_have(cpus, cpu))
            continue;
        if (end + sizeof ",1022-1023,..." > text + sizeof text) {
            stpcpy(end, ",...");
            break;
        }
        const uint32_t first = cpu;
        while (--left > 0 && cpus_have(cpus, cpu + 1))
            cpu++;
        end += sprintf(end, "%s%u", end > text ? "," : "", first);
        if (cpu > first)
            end += sprintf(end, "-%u", cpu);
    }
    return strdup(text);
}

static bool is_within(const struct segment_cpus *inner, const struct segment_cpus *outer)
{
    uint64_t any = 0;
    for (size_t i = 0; i < SEGMENT_CPU_WORDS; i++) {
        if (inner->words[i] & ~outer->words[i])
            return false;
        any |= inner->words[i];
    }
    return any;
}

static void count_confined(const struct segment_cpus *sets, size_t rows, uint32_t *sizes,
                           uint32_t *confined)
{
    for (size_t row = 0; row < rows; row++) {
        sizes[row] = count_cpus(&sets[row]);
        if (row > 0 && memcmp(&sets[row], &sets[row - 1], sizeof *sets) == 0)
            confined[row] = confined[row - 1];
        else
            for (size_t other = 0; other < rows; other++)
                confined[row] += is_within(&sets[other], &sets[row]);
    }
}

static int fill_bindings(Wire__Counters *table, const struct record_source *source)
{
    const size_t rows = source->rank_count;
    struct segment_cpus *sets = calloc(max_u64(rows, 1), sizeof *sets);
    if (!sets)
        return -1;
    bool listed = true;
    for (size_t row = 0; row < rows; row++) {
        sets[row] = source->ranks[row]->counters.cpus;
        table->rebound[row] = source->ranks[row]->counters.rebound != 0;
        table->cpus[row] = list_cpus(&sets[row]);
        listed = listed && table->cpus[row];
    }
    count_confined(sets, rows, table->cpu_count, table->ranks_on_cpus);
    for (size_t row = 0; row < rows; row++)
        sets[row] = cpu_topology_cores(source->topology, &sets[row]);
    count_confined(sets, rows, table->core_count, table->ranks_on_cores);
    free(sets);
    return listed ? 0 : -1;
}

int record_counters_fill(Wire__Detail *detail, const struct record_source *source)
{
    if (source->cut.extent >= RECORD_TOTALS)
        return 0;
    Wire__Counters *table = columns_create(&wire__counters__descriptor, source->rank_count);
    if (!table)
        return -1;
    detail->counters = table;
    for (size_t row = 0; row < source->rank_count; row++) {
        fill_counts(table, row, source->ranks[row]);
        fill_main_thread(table, row, source->ranks[row]);
        fill_hardware(table, row, source->ranks[row]);
    }
    return fill_bindings(table, source);
}

void record_counters_free(Wire__Detail *detail)
{
    for (size_t row = 0; detail->counters && row < detail->counters->n_cpus; row++)
        free(detail->counters->cpus[row]);
    columns_destroy(detail->counters);
}
