#include "aggregatord/analysis/model/counters.h"

#include "aggregatord/analysis/model/membership.h"

#include <math.h>

static double known(int64_t value)
{
    return value < 0 ? NAN : (double)value;
}

static double known_s(int64_t ns)
{
    return known(ns) / (double)NS_PER_S;
}

static struct binding binding_of(const Wire__Counters *table, size_t row)
{
    if (table->cpu_count[row] == 0)
        return (struct binding){0};
    return (struct binding){.cpus = table->cpus[row],
                            .cpu_count = table->cpu_count[row],
                            .core_count = table->core_count[row],
                            .ranks_on_cpus = table->ranks_on_cpus[row],
                            .ranks_on_cores = table->ranks_on_cores[row],
                            .rebound = table->rebound[row] != 0};
}

struct rank_counters counters_unknown(void)
{
    struct rank_counters counters = {.covered_s = NAN,
                                     .blocked_s = NAN,
                                     .blocked_max_s = NAN,
                                     .core_wait_s = NAN,
                                     .main_cpu_s = NAN,
                                     .hardware_s = NAN,
                                     .hardware_share = NAN};
#define FORGET(name) counters.name = NAN;
    COUNTERS_OF_KERNEL(FORGET)
    COUNTERS_OF_HARDWARE(FORGET)
    return counters;
}

struct rank_counters counters_of(const struct part_rank *member)
{
    const Wire__Counters *table = part_rank_detail(member)->counters;
    const size_t row = member->detail_row;
    if (!table)
        return counters_unknown();
    const uint32_t share_ppm = table->hardware_share_ppm[row];
    struct rank_counters counters = {
        .covered_s = seconds_of(table->covered_ns[row]),
        .blocked_s = known_s(table->blocked_ns[row]),
        .blocked_max_s = known_s(table->blocked_max_ns[row]),
        .core_wait_s = known_s(table->core_wait_ns[row]),
        .main_cpu_s = known_s(table->main_cpu_ns[row]),
        .hardware_s = share_ppm ? seconds_of(table->hardware_covered_ns[row]) : NAN,
        .hardware_share = share_ppm ? share_ppm / 1e6 : NAN,
        .hardware = table->hardware[row],
        .others_rss_bytes = table->n_others_rss_bytes ? table->others_rss_bytes[row] : 0,
        .accelerators = table->accelerators[row],
        .binding = binding_of(table, row)};
#define TAKE(name) counters.name = table->n_##name ? known(table->name[row]) : NAN;
    COUNTERS_OF_KERNEL(TAKE)
    COUNTERS_OF_HARDWARE(TAKE)
    return counters;
}
