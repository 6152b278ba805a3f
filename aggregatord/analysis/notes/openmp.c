/* openmp.c - which ranks lack OpenMP figures, and why. */
#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/notes/kinds.h"

enum { GAP_COUNT = WIRE__OPENMP_GAP__GAP_MANY_TASKS + 1 };

static const struct {
    const char *what;
    const char *why;
} gaps[GAP_COUNT] = {
    [WIRE__OPENMP_GAP__GAP_OTHER_TOOL] =
        {"OpenMP", "another OMPT tool is loaded or named in OMP_TOOL_LIBRARIES, and the runtime "
                   "takes only one"},
    [WIRE__OPENMP_GAP__GAP_TOOLS_DISABLED] = {"OpenMP", "OMP_TOOL turns tools off"},
    [WIRE__OPENMP_GAP__GAP_SEVERAL_TEAMS] = {"OpenMP imbalance",
                                             "several teams of threads ran at once, or MPI was "
                                             "initialised inside a parallel region"},
    [WIRE__OPENMP_GAP__GAP_MANY_TASKS] = {"OpenMP imbalance",
                                          "the program has too many task constructs to follow"},
};

void note_openmp_gaps(struct sentence *note, const struct figures *figures)
{
    uint32_t ranks[GAP_COUNT] = {0};
    for (size_t r = 0; r < figures->group.ranks && !figures->region; r++) {
        const struct part_rank *member = figures->ranks[r].member;
        if (member->openmp)
            ranks[member->openmp->gap[member->row]]++;
    }
    for (size_t gap = WIRE__OPENMP_GAP__GAP_NONE + 1; gap < GAP_COUNT; gap++)
        if (ranks[gap] > 0)
            sentence_add(note, "%s%s is not measured in %s rank%s: %s.", *note->text ? " " : "",
                         gaps[gap].what, units_count(ranks[gap]).text, plural(ranks[gap]),
                         gaps[gap].why);
}

void note_openmp_ranks(struct sentence *note, const struct figures *figures)
{
    uint32_t measured = 0;
    for (size_t r = 0; r < figures->group.ranks; r++)
        measured += figures->ranks[r].openmp.threads > 0;
    if (measured > 0 && measured < figures->group.ranks)
        sentence_add(note, "The OpenMP figures are of the %s rank%s with parallel regions.",
                     units_count(measured).text, plural(measured));
}
