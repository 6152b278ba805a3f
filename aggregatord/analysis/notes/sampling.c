#include "aggregatord/analysis/notes/sampling.h"

#include "aggregatord/analysis/notes/kinds.h"

#include <inttypes.h>
#include <string.h>

enum { STATES = WIRE__SAMPLING_STATE__SAMPLING_FAILED + 1 };

#define WHOLE_SHARE 0.99

static const char *const problems[STATES] = {
    [WIRE__SAMPLING_STATE__SAMPLING_ON] =
        "has no samples of %s: no agent was there in time to take them",
    [WIRE__SAMPLING_STATE__SAMPLING_SOME_THREADS] =
        "may lack some of the other threads of %s, for want of descriptors or locked memory",
    [WIRE__SAMPLING_STATE__SAMPLING_FORBIDDEN] =
        "could not sample %s: the kernel forbids it. kernel.perf_event_paranoid must be 2 or less",
    [WIRE__SAMPLING_STATE__SAMPLING_SECCOMP] =
        "did not sample %s: a seccomp filter, as of a container, might kill a rank for asking",
    [WIRE__SAMPLING_STATE__SAMPLING_UNSUPPORTED] =
        "could not sample %s: it needs Linux 4.1 or later, with perf events",
    [WIRE__SAMPLING_STATE__SAMPLING_NO_DESCRIPTORS] =
        "could not sample %s, for want of descriptors (ulimit -n)",
    [WIRE__SAMPLING_STATE__SAMPLING_NO_MEMORY] =
        ("could not sample %s: the agent is out of locked memory (ulimit -l, or "
         "kernel.perf_event_mlock_kb)"),
    [WIRE__SAMPLING_STATE__SAMPLING_NO_VIEW] =
        ("had too little locked memory (ulimit -l) in %s, so what MPI calls of under 0.1 ms spend "
         "in libc also shows as libc's"),
    [WIRE__SAMPLING_STATE__SAMPLING_FAILED] = "could not sample %s: perf_event_open failed",
};

struct rank_sampling sampling_of(const struct rank_figures *rank)
{
    struct rank_sampling sum = {0};
    for (const struct part_rank *member = rank->member; member; member = member->earlier) {
        const Wire__Sampling *table = part_rank_detail(member)->sampling;
        const size_t row = member->detail_row;
        if (!table)
            continue;
        const double period_s = seconds_of(table->period_ns[row]);
        sum.state = sum.state ? sum.state : table->state[row];
        sum.period_s = fmax(sum.period_s, period_s);
        sum.sampled_s += seconds_of(table->sampled_ns[row]);
        sum.lost_samples += (double)table->lost_samples[row];
        sum.main_in_mpi_s += (double)table->main_in_mpi[row] * period_s;
        sum.others_in_mpi_s += (double)table->others_in_mpi[row] * period_s;
        sum.places += table->places[row];
    }
    return sum;
}

const struct rank_figures *sampling_slowest_rank(const struct figures *figures)
{
    const struct rank_figures *slowest = NULL;
    for (const struct rank_figures *rank = figures->ranks;
         rank < figures->ranks + figures->group.ranks; rank++)
        if ((!slowest || rank->compute_s > slowest->compute_s) && is_sampled(rank))
            slowest = rank;
    return slowest;
}

uint32_t sampling_count_ranks(const struct figures *figures)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < figures->group.ranks; i++)
        count += is_sampled(&figures->ranks[i]);
    return count;
}

struct affected_ranks {
    uint32_t count;
    uint32_t first;
};

static void add_rank(struct affected_ranks *affected, const struct rank_figures *rank)
{
    if (affected->count++ == 0)
        affected->first = rank->rank;
}

static struct sentence named(struct affected_ranks affected)
{
    struct sentence who = {""};
    sentence_add(&who, "rank %" PRIu32, affected.first);
    if (affected.count > 1)
        sentence_add(&who, " and %" PRIu32 " more", affected.count - 1);
    return who;
}

static int add_problem(json_t *notes, const char *problem, struct affected_ranks affected)
{
    if (!problem || affected.count == 0)
        return 0;
    const char *gap = strstr(problem, "%s");
    return json_array_append_new(notes, json_sprintf("--hotspots %.*s%s%s.", (int)(gap - problem),
                                                     problem, named(affected).text, gap + 2));
}

int notes_add_sampling(json_t *notes, const struct figures *figures)
{
    struct affected_ranks by_state[STATES] = {0}, incomplete = {0};
    double lost_samples = 0, missed_s = 0;
    for (uint32_t i = 0; i < figures->group.ranks; i++) {
        const struct rank_figures *rank = &figures->ranks[i];
        const struct rank_sampling sampling = sampling_of(rank);
        if (!sampling.state)
            continue;
        const struct part_rank *member = rank->member;
        const double window_s =
            seconds_of(member->placed->part->detail->totals->window_ns[member->detail_row]);
        if (sampling.state != WIRE__SAMPLING_STATE__SAMPLING_ON ||
            (sampling.sampled_s == 0 && window_s > 0))
            add_rank(&by_state[sampling.state], rank);
        if (sampling.sampled_s > 0 &&
            (sampling.lost_samples > 0 || sampling.sampled_s < WHOLE_SHARE * window_s)) {
            add_rank(&incomplete, rank);
            lost_samples += sampling.lost_samples;
            missed_s += fmax(window_s - sampling.sampled_s, 0);
        }
    }
    for (size_t state = 0; state < STATES; state++)
        if (add_problem(notes, problems[state], by_state[state]) != 0)
            return -1;
    if (incomplete.count == 0)
        return 0;
    return json_array_append_new(
        notes, json_sprintf("--hotspots missed %s of %s, and at least %.0f samples were lost: the "
                            "agent was absent or behind.",
                            units_duration(missed_s).text, named(incomplete).text, lost_samples));
}
