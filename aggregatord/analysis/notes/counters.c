#include "aggregatord/analysis/notes/counters.h"

#include "aggregatord/analysis/notes/kinds.h"
#include "common/units.h"

/* Less than this is left to the column of covered time. */
#define NOTABLE_GAP_S 0.5
#define NOTABLE_GAP_SHARE 0.05

#define UNSCALED_SHARE 0.99

static const struct hardware {
    const char *name;
    const char *why_not;
} hardware_states[] = {
    [WIRE__HARDWARE__HARDWARE_COUNTING] = {"counting", "the processor has counted nothing so far"},
    [WIRE__HARDWARE__HARDWARE_NOT_YET] = {"not-yet", "counting starts 5 s after MPI_Init, or at "
                                                     "once with MPIWATCH_HARDWARE_COUNTERS=1"},
    [WIRE__HARDWARE__HARDWARE_TURNED_OFF] = {"turned-off", "MPIWATCH_HARDWARE_COUNTERS is 0"},
    [WIRE__HARDWARE__HARDWARE_OTHER_TOOL] = {"other-tool", "the counters are left to another "
                                                           "tool, such as PAPI, LIKWID or perf"},
    [WIRE__HARDWARE__HARDWARE_SECCOMP] = {"seccomp", "a seccomp filter, as containers have, might "
                                                     "kill the job for asking"},
    [WIRE__HARDWARE__HARDWARE_FORBIDDEN] = {"forbidden", "the kernel forbids them; "
                                                         "kernel.perf_event_paranoid must be 2 or "
                                                         "less"},
    [WIRE__HARDWARE__HARDWARE_NO_PMU] = {"no-pmu", "the kernel has no PMU to count them, as in "
                                                   "many virtual machines"},
    [WIRE__HARDWARE__HARDWARE_NO_DESCRIPTORS] = {"no-descriptors",
                                                 "three descriptors a thread are too many; raise "
                                                 "ulimit -n, or use at most 256 threads"},
    [WIRE__HARDWARE__HARDWARE_CLOSED] = {"closed", "the program closed their descriptors"},
    [WIRE__HARDWARE__HARDWARE_FAILED] = {"failed", "perf_event_open failed, or /proc is missing"},
};

enum { HARDWARE_STATES = sizeof hardware_states / sizeof *hardware_states };

const char *hardware_name(uint32_t hardware)
{
    return hardware_states[hardware].name;
}

void note_accelerators(struct sentence *note, const struct figures *figures)
{
    /* By their bits. */
    static const char *const names[] = {"CUDA", "HIP", "NCCL", "RCCL"};
    enum { NAMES = sizeof names / sizeof *names };
    uint32_t loaded = 0;
    for (uint32_t r = 0; r < figures->group.ranks; r++)
        loaded |= figures->ranks[r].counters.accelerators & ((1 << NAMES) - 1);
    const size_t count = (size_t)__builtin_popcount(loaded);
    for (size_t i = 0, said = 0; i < NAMES; i++)
        if (loaded >> i & 1)
            sentence_add(note, "%s%s", sentence_joint(said++, count), names[i]);
    if (loaded)
        sentence_add(note, " %s loaded: %s time, waiting included, appears as compute.",
                     count > 1 ? "are" : "is", count > 1 ? "their" : "its");
}

static void note_coverage(struct sentence *note, const struct figures *figures)
{
    const struct rank_figures *worst = NULL;
    double widest_s = NOTABLE_GAP_S;
    for (uint32_t r = 0; r < figures->group.ranks; r++) {
        const struct rank_figures *rank = &figures->ranks[r];
        const double gap_s = rank->wall_s - rank->counters.covered_s;
        if (gap_s > widest_s && gap_s > NOTABLE_GAP_SHARE * rank->wall_s) {
            widest_s = gap_s;
            worst = rank;
        }
    }
    if (worst)
        sentence_add(
            note, "The counters of rank %u cover %s of its %s, since %s. CPU time is of the whole.",
            worst->rank, units_duration(worst->counters.covered_s).text,
            units_duration(worst->wall_s).text,
            worst->state == RUN_RUNNING
                ? "a rank reads them only in MPI calls, and they are sent now and then"
                : "a rank reads them only in MPI calls");
}

static void note_scaling(struct sentence *note, const struct figures *figures)
{
    double least = 1;
    for (uint32_t r = 0; r < figures->group.ranks; r++)
        least = fmin(least, figures->ranks[r].counters.hardware_share);
    if (least < UNSCALED_SHARE)
        sentence_add(note,
                     "Cycles, instructions and cache misses are estimates: they were multiplexed, "
                     "and are scaled up from as little as %.0f%% of the time.",
                     100 * least);
}

static void note_hardware(struct sentence *note, const struct figures *figures, uint32_t state)
{
    uint32_t ranks = 0, first = 0;
    for (uint32_t r = 0; r < figures->group.ranks; r++) {
        const struct rank_figures *rank = &figures->ranks[r];
        if (rank->counters.hardware == state && isnan(rank->counters.hardware_s) && ranks++ == 0)
            first = rank->rank;
    }
    if (ranks == 0)
        return;
    sentence_add(note, "Cycles, instructions and cache misses are not available");
    if (ranks < figures->group.ranks)
        sentence_add(note, " for rank %u", first);
    if (ranks < figures->group.ranks && ranks > 1)
        sentence_add(note, " and %s more", units_count(ranks - 1).text);
    sentence_add(note, ": %s.", hardware_states[state].why_not);
}

json_t *notes_of_counters(const struct figures *figures)
{
    struct sentence sentences[1 + HARDWARE_STATES] = {{""}};
    note_coverage(&sentences[0], figures);
    note_scaling(&sentences[1], figures);
    for (uint32_t state = WIRE__HARDWARE__HARDWARE_COUNTING; state < HARDWARE_STATES; state++)
        note_hardware(&sentences[1 + state], figures, state);
    json_t *notes = json_array();
    for (size_t i = 0; i < sizeof sentences / sizeof *sentences; i++)
        if (notes_add(notes, &sentences[i]) != 0) {
            json_decref(notes);
            return NULL;
        }
    return notes;
}
