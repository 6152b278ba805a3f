#include "aggregatord/analysis/figures/stacks.h"

#include "aggregatord/analysis/model/time_split.h"
#include "common/bisect.h"

static double main_thread_s(const Wire__Detail *detail, uint32_t member)
{
    const Wire__Samples *table = detail->breakdowns->samples;
    double samples = 0;
    for (size_t i = BISECT(row, 0, table->n_member, table->member[row] < member);
         i < table->n_member && table->member[i] == member; i++)
        samples += (double)table->main[i];
    return samples * seconds_of(detail->sampling->period_ns[member]);
}

struct rank_stacks stacks_of(const Wire__Detail *detail, uint32_t member)
{
    const Wire__Breakdowns *tables = detail->breakdowns;
    const Wire__Stacks *table = tables && tables->paths ? tables->paths->stacks : NULL;
    if (!table || !tables->samples || !tables->paths->stack_period_ns)
        return (struct rank_stacks){0};
    const size_t first = BISECT(row, 0, table->n_member, table->member[row] < member);
    size_t end = first;
    double samples = 0;
    for (; end < table->n_member && table->member[end] == member; end++)
        samples += (double)table->samples[end];
    if (samples == 0)
        return (struct rank_stacks){0};
    const double period_s = seconds_of(tables->paths->stack_period_ns),
                 most = most_stretch(samples);
    const double whole_s = main_thread_s(detail, member), own_s = samples * period_s;
    if (whole_s > most * own_s)
        return (struct rank_stacks){first, end, period_s, whole_s - own_s};
    return (struct rank_stacks){first, end, fmax(whole_s / samples, period_s / most), 0};
}
