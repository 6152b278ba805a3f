/* counters.c - a detail's table of the kernel's counters. */
#include "agentd/record/tables.h"
#include "common/saturating.h"

#include <stdio.h>
#include <string.h>

/* The main thread's figures are shown only if they cover this share of the time that the others
 * do. */
#define LEAST_MAIN_SHARE 0.9

enum { UNKNOWN = -1, MILLION = 1000000, CPU_LIST_BYTES = 512 };

/* The launch says whether the hook was bypassed, even in a detail that has no counters. */
static struct table_copy read_counters(struct rank *rank)
{
    const struct table_copy copy = tables_copy_segment(rank, offsetof(struct segment, counters),
                                                       sizeof(struct segment_counters));
    if (copy.data)
        rank->is_bypassed = ((const struct segment_counters *)copy.data)->bypassed != 0;
    return copy;
}

static const struct segment_counters *counters_of(const struct record_draft *draft, size_t row)
{
    static const struct segment_counters unread;
    const struct segment_counters *counters = tables_copy_of(draft, row);
    return counters ? counters : &unread;
}

static int64_t count_of(uint64_t count, bool known)
{
    return known && count <= SATURATING_MAX ? (int64_t)count : UNKNOWN;
}

/* The hook's window has the rank's stops in it. */
static uint64_t of_window_ns(const struct rank *rank, uint64_t covered_ns)
{
    return min_u64(saturating_between(rank->suspended_in_counters_ns, covered_ns),
                   rank->totals.window_ns);
}

static void fill_counts(Wire__Counters *table, size_t row, const struct rank *rank,
                        const struct segment_counters *counters)
{
    table->covered_ns[row] = of_window_ns(rank, counters->covered_ns);
#define FILL_COUNT(name) table->name[row] = count_of(counters->counts.name, table->covered_ns[row]);
    COUNTERS_OF_KERNEL(FILL_COUNT)
    table->accelerators[row] = counters->accelerators;
    table->others_rss_bytes[row] = min_u64(counters->others_rss_bytes, rank->peak_rss_bytes);
}

/* Time that no reading has accounted for may all have been blocked. */
static void fill_main_thread(Wire__Counters *table, size_t row, const struct rank *rank,
                             const struct segment_counters *counters)
{
    const struct segment_main_thread *thread = &counters->main_thread;
    const uint64_t compute_ns = rank->totals.window_ns - rank->totals.mpi_ns;
    const uint64_t stopped_ns = saturating_between(rank->suspended_in_mpi_ns, rank->suspended_ns);
    const uint64_t least_ns =
        min_u64(saturating_between(stopped_ns, thread->blocked_ns), compute_ns);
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

static void fill_hardware(Wire__Counters *table, size_t row, const struct rank *rank,
                          const struct segment_counters *counters)
{
#define FILL_EVENT(name) table->name[row] = scaled_count(&counters->events[SEGMENT_EVENT_##name]);
    COUNTERS_OF_HARDWARE(FILL_EVENT)
    uint32_t *least_ppm = &table->hardware_share_ppm[row];
    for (size_t i = 0; i < SEGMENT_EVENTS; i++) {
        const struct segment_event *event = &counters->events[i];
        const uint64_t ppm = max_u64(saturating_scaled(MILLION, running_share(event)), 1);
        if (event->running_ns && (!*least_ppm || ppm < *least_ppm))
            *least_ppm = (uint32_t)ppm;
    }
    table->hardware[row] = counters->hardware < wire__hardware__descriptor.n_values
                               ? counters->hardware
                               : SEGMENT_HARDWARE_UNKNOWN;
    table->hardware_covered_ns[row] = of_window_ns(rank, counters->hardware_covered_ns);
}

static uint32_t count_cpus(const struct segment_cpus *cpus)
{
    uint32_t count = 0;
    for (size_t i = 0; i < SEGMENT_CPU_WORDS; i++)
        count += cpus->words[i] ? (uint32_t)__builtin_popcountll(cpus->words[i]) : 0;
    return count;
}

static char *list_cpus(struct wire_pool *pool, const struct segment_cpus *cpus)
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
    return wire_pool_text(pool, text);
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

static void fill_bindings(Wire__Counters *table, struct record_draft *draft)
{
    const size_t rows = draft->source->rank_count;
    struct segment_cpus *sets = wire_pool_allocate(&draft->pool, rows * sizeof *sets);
    if (!sets)
        return;
    for (size_t row = 0; row < rows; row++) {
        sets[row] = counters_of(draft, row)->cpus;
        table->rebound[row] = counters_of(draft, row)->rebound != 0;
        table->cpus[row] = list_cpus(&draft->pool, &sets[row]);
    }
    count_confined(sets, rows, table->cpu_count, table->ranks_on_cpus);
    for (size_t row = 0; row < rows; row++)
        sets[row] = cpu_topology_cores(draft->source->topology, &sets[row]);
    count_confined(sets, rows, table->core_count, table->ranks_on_cores);
}

static void fill_counters(struct record_draft *draft)
{
    const struct record_source *source = draft->source;
    Wire__Counters *table = draft->detail->counters =
        wire_pool_table(&draft->pool, &wire__counters__descriptor, source->rank_count);
    if (!table)
        return;
    for (size_t row = 0; row < source->rank_count; row++) {
        fill_counts(table, row, source->ranks[row], counters_of(draft, row));
        fill_main_thread(table, row, source->ranks[row], counters_of(draft, row));
        fill_hardware(table, row, source->ranks[row], counters_of(draft, row));
    }
    fill_bindings(table, draft);
}

const struct detail_table counters_table = {.read = read_counters, .fill = fill_counters};
