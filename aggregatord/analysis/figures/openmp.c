#include "aggregatord/analysis/figures/openmp.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/membership.h"

struct openmp_figures openmp_of_member(const struct part_rank *member)
{
    const Wire__Openmp *table = member->openmp;
    const size_t row = member->row;
    if (!table || table->threads[row] == 0 || member->totals->window_ns[row] == 0)
        return OPENMP_UNKNOWN;
    return (struct openmp_figures){
        .serial_s = seconds_of(table->serial_ns[row]),
        .parallel_s = seconds_of(table->parallel_ns[row]),
        .imbalance_s = table->gap[row] ? NAN : seconds_of(table->idle_ns[row]),
        .threads = table->threads[row],
    };
}

struct openmp_figures openmp_of_group(const struct rank_figures *const *ranks, size_t count)
{
    struct openmp_figures sum = {.threads = NAN};
    double measured = 0;
    for (size_t r = 0; r < count; r++) {
        const struct openmp_figures *rank = &ranks[r]->openmp;
        if (!(rank->threads > 0))
            continue;
        measured++;
        sum.serial_s += rank->serial_s;
        sum.parallel_s += rank->parallel_s;
        sum.imbalance_s += rank->imbalance_s;
        sum.threads = fmax(sum.threads, rank->threads);
    }
    return (struct openmp_figures){ratio(sum.serial_s, measured), ratio(sum.parallel_s, measured),
                                   ratio(sum.imbalance_s, measured), sum.threads};
}
