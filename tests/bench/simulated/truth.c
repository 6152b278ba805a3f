/* truth.c - a call waits while a rank that it needs has not come, and is outside MPI or waits
 * itself. That is followed at evenly spaced moments of true time, with a bit for each rank and
 * moment. */
#include "tests/bench/simulated/truth.h"

#include "common/saturating.h"

#include <stdlib.h>

enum { WORDS = 512, MOMENTS = 64 * WORDS };

struct truth {
    const struct program *program;
    double moments_per_ns;
    uint64_t *holds_up; /* by word, then by rank: it is outside MPI, or waits */
    uint32_t *entered;  /* by rank: the first moment of its call in this phase */
};

static uint32_t moment_of(const struct truth *truth, uint64_t ns)
{
    return (uint32_t)((double)ns * truth->moments_per_ns);
}

/* The word's bits that come before the moment. */
static uint64_t before(uint32_t word, uint32_t moment)
{
    return moment <= 64 * word        ? 0
           : moment >= 64 * word + 64 ? UINT64_MAX
                                      : (UINT64_C(1) << moment % 64) - 1;
}

static uint64_t *word_of(const struct truth *truth, uint32_t word, uint32_t rank)
{
    return &truth->holds_up[(size_t)word * truth->program->ranks + rank];
}

static uint64_t is_awaited(const struct truth *truth, uint32_t word, uint32_t rank)
{
    return *word_of(truth, word, rank) & before(word, truth->entered[rank]);
}

/* Returns how many of those moments the rank is in its call. */
static uint64_t mark_wait(const struct truth *truth, uint32_t word, uint32_t rank, uint64_t moments)
{
    moments &= ~before(word, truth->entered[rank]);
    *word_of(truth, word, rank) |= moments;
    return (uint64_t)__builtin_popcountll(moments);
}

static uint64_t wait_for_peers(const struct truth *truth, uint32_t rank, enum call call)
{
    struct peers spare;
    const struct peers *peers = program_peers(truth->program, rank, call, &spare);
    uint64_t last = 0, count = 0;
    for (uint32_t i = 0; i < peers->count; i++)
        last = max_u64(last, truth->entered[peers->ranks[i]]);
    for (uint32_t word = truth->entered[rank] / 64; word <= last / 64; word++) {
        uint64_t moments = 0;
        for (uint32_t i = 0; i < peers->count; i++)
            moments |= is_awaited(truth, word, peers->ranks[i]);
        count += mark_wait(truth, word, rank, moments);
    }
    return count;
}

static uint64_t wait_for_members(const struct truth *truth, struct members members)
{
    const uint32_t end = members.first + members.count * members.stride;
    uint64_t first = MOMENTS, last = 0, count = 0;
    for (uint32_t rank = members.first; rank < end; rank += members.stride) {
        first = min_u64(first, truth->entered[rank]);
        last = max_u64(last, truth->entered[rank]);
    }
    for (uint32_t word = (uint32_t)first / 64; word <= last / 64; word++) {
        uint64_t moments = 0;
        for (uint32_t rank = members.first; rank < end; rank += members.stride)
            moments |= is_awaited(truth, word, rank);
        for (uint32_t rank = members.first; rank < end; rank += members.stride)
            count += mark_wait(truth, word, rank, moments);
    }
    return count;
}

static uint64_t follow_phase(const struct truth *truth, const struct history *history,
                             uint32_t phase)
{
    const struct program *program = truth->program;
    const enum call call = program_call(program, phase);
    for (uint32_t rank = 0; rank < program->ranks; rank++) {
        const uint32_t left =
            phase ? moment_of(truth, history_call(history, phase - 1, rank).end_ns) : 0;
        const uint32_t entered = moment_of(truth, history_call(history, phase, rank).start_ns);
        for (uint32_t word = left / 64; word <= entered / 64; word++)
            *word_of(truth, word, rank) |= before(word, entered) & ~before(word, left);
        truth->entered[rank] = entered;
    }
    uint64_t count = 0;
    for (uint32_t rank = 0; rank < program->ranks; rank++)
        if (!call_is_collective(call))
            count += wait_for_peers(truth, rank, call);
        else if (program_members(program, rank, call).first == rank)
            count += wait_for_members(truth, program_members(program, rank, call));
    return count;
}

int truth_wait_s(const struct history *history, double *wait_s, struct error *err)
{
    const struct program *program = history->program;
    uint64_t end_ns = 1, count = 0;
    const size_t rows = max_u64(program->ranks, 1);
    for (uint32_t rank = 0; rank < program->ranks; rank++)
        end_ns = max_u64(end_ns, history_call(history, history->simulated_phases - 1, rank).end_ns);
    const struct truth truth = {program, (MOMENTS - 1) / (double)end_ns,
                                calloc(rows, WORDS * sizeof *truth.holds_up),
                                calloc(rows, sizeof *truth.entered)};
    const bool has_memory = truth.holds_up && truth.entered;
    for (uint32_t phase = 0; has_memory && phase < history->simulated_phases; phase++)
        count += history_repeats(history, phase) * follow_phase(&truth, history, phase);
    *wait_s = (double)count / truth.moments_per_ns / 1e9 / program->ranks;
    free(truth.holds_up);
    free(truth.entered);
    return has_memory ? 0 : error_set(err, "out of memory");
}
