/* history.c - a message takes a latency and its bytes' time, and no link is shared. A collective
 * takes a latency for each doubling of its members, who leave it a little apart. */
#include "tests/bench/simulated/history.h"

#include "common/saturating.h"
#include "tests/bench/load/noise.h"

#include <stdlib.h>

enum { LOCAL_LATENCY_NS = 400, LOCAL_MB_S = 10000, MESSAGE_COST_NS = 100 };
enum { DRAW_INIT, DRAW_WORK, DRAW_HEAVY, DRAW_EXIT };

/* From 0 up to 1. */
static double draw(const struct settings *settings, uint32_t kind, uint32_t phase, uint32_t place)
{
    return noise_share(noise_of(settings->seed, (uint64_t)kind << 32 | phase), place);
}

/* Mostly by node, and in `rank_share` by rank. */
static uint64_t delay_ns(const struct program *program, uint32_t kind, uint32_t phase,
                         uint32_t rank, uint64_t most_ns, double rank_share)
{
    const struct settings *settings = &program->settings;
    const double of_node = draw(settings, kind, phase, ~program_node(program, rank));
    return (uint64_t)((double)most_ns * ((1 - rank_share) * of_node +
                                         rank_share * draw(settings, kind, phase, rank)));
}

uint64_t history_init_ns(const struct history *history, uint32_t rank)
{
    const struct program *program = history->program;
    return delay_ns(program, DRAW_INIT, 0, rank, program->settings.init_spread_ns, 0.01);
}

static uint32_t first_heavy(const struct program *program, uint32_t phase)
{
    const struct settings *settings = &program->settings;
    if (!settings->heavy_steps)
        return (uint32_t)settings->first_heavy;
    const uint32_t cycle = phase / program->phase_count;
    const uint32_t step = phase % program->phase_count / program->step_phases;
    return (uint32_t)(program->ranks *
                      draw(settings, DRAW_HEAVY, cycle, step / (uint32_t)settings->heavy_steps));
}

static void work(const struct history *history, uint32_t phase, struct span *calls)
{
    const struct program *program = history->program;
    const struct settings *settings = &program->settings;
    const double even_ns =
        (double)settings->work_ns * program->phases[phase % program->phase_count].work;
    const uint32_t heavy = first_heavy(program, phase);
    for (uint32_t rank = 0; rank < program->ranks; rank++) {
        const double extra_pct =
            (rank - heavy < settings->heavy_ranks ? (double)settings->heavy_pct : 0) +
            (double)settings->noise_pct * (2 * draw(settings, DRAW_WORK, phase, rank) - 1);
        const uint64_t from_ns =
            phase ? history_call(history, phase - 1, rank).end_ns : history_init_ns(history, rank);
        calls[rank].start_ns = from_ns + (uint64_t)(even_ns * (1 + extra_pct / 100));
    }
}

static uint64_t bytes_ns(const struct settings *settings, uint64_t bytes, uint32_t node,
                         uint32_t other)
{
    const bool is_slow =
        settings->slow_link_mb_s && (node == settings->slow_link || other == settings->slow_link);
    return 1000 * bytes /
           (node == other ? LOCAL_MB_S
            : is_slow     ? settings->slow_link_mb_s
                          : settings->network_mb_s);
}

static void exchange(const struct program *program, enum call call, struct span *calls)
{
    const struct settings *settings = &program->settings;
    const bool has_handshake = program_has_handshake(program, call);
    for (uint32_t rank = 0; rank < program->ranks; rank++) {
        struct peers spare;
        const struct peers *peers = program_peers(program, rank, call, &spare);
        const uint32_t node = program_node(program, rank);
        const uint64_t start_ns = calls[rank].start_ns;
        uint64_t end_ns = start_ns + (uint64_t)peers->count * MESSAGE_COST_NS;
        for (uint32_t i = 0; i < peers->count; i++) {
            const uint32_t other = program_node(program, peers->ranks[i]);
            const uint64_t ready_ns =
                max_u64(calls[peers->ranks[i]].start_ns, has_handshake ? start_ns : 0);
            end_ns = max_u64(end_ns, ready_ns + bytes_ns(settings, settings->bytes, node, other) +
                                         (node == other ? LOCAL_LATENCY_NS : settings->latency_ns));
        }
        calls[rank].end_ns = end_ns;
    }
}

/* The exits depend on the phase's place in the cycle alone, so that every cycle ends alike. */
static void reduce(const struct program *program, uint32_t phase, struct members members,
                   struct span *calls)
{
    const struct settings *settings = &program->settings;
    const uint64_t bytes = program_bytes(program, program_call(program, phase));
    uint64_t last_ns = 0, moving_ns = 0;
    for (uint32_t i = 0, rank = members.first; i < members.count; i++, rank += members.stride) {
        last_ns = max_u64(last_ns, calls[rank].start_ns);
        moving_ns = max_u64(moving_ns, bytes_ns(settings, bytes, program_node(program, rank),
                                                program_node(program, members.first)));
    }
    for (uint32_t reached = 1; reached < members.count; reached *= 2)
        moving_ns += (uint64_t)reached * members.stride < settings->node_ranks
                         ? LOCAL_LATENCY_NS
                         : settings->latency_ns;
    for (uint32_t i = 0, rank = members.first; i < members.count; i++, rank += members.stride)
        calls[rank].end_ns = last_ns + moving_ns +
                             delay_ns(program, DRAW_EXIT, phase % program->phase_count, rank,
                                      settings->exit_spread_ns, 0.2);
}

int history_simulate(struct history *history, const struct program *program, struct error *err)
{
    const uint32_t cycle = program->phase_count;
    *history = (struct history){program, .phases = cycle * program->settings.cycles,
                                .simulated_phases = 2 * cycle};
    history->calls = calloc((size_t)2 * cycle * program->ranks, sizeof *history->calls);
    if (!history->calls)
        return error_set(err, "out of memory");
    for (uint32_t phase = 0; phase < history->simulated_phases; phase++) {
        struct span *calls = &history->calls[(size_t)phase * program->ranks];
        const enum call call = program_call(program, phase);
        work(history, phase, calls);
        if (!call_is_collective(call))
            exchange(program, call, calls);
        for (uint32_t rank = 0; call_is_collective(call) && rank < program->ranks; rank++)
            if (program_members(program, rank, call).first == rank)
                reduce(program, phase, program_members(program, rank, call), calls);
    }
    history->period_ns =
        history_call(history, 2 * cycle - 1, 0).end_ns - history_call(history, cycle - 1, 0).end_ns;
    return 0;
}

void history_clear(struct history *history)
{
    free(history->calls);
}

struct span history_call(const struct history *history, uint64_t phase, uint32_t rank)
{
    const uint32_t cycle = history->program->phase_count;
    const uint64_t repeats = phase < history->simulated_phases ? 0 : phase / cycle - 1;
    const struct span call =
        history->calls[(phase - repeats * cycle) * history->program->ranks + rank];
    return (struct span){call.start_ns + repeats * history->period_ns,
                         call.end_ns + repeats * history->period_ns};
}

uint64_t history_phase_at(const struct history *history, uint32_t rank, uint64_t ns)
{
    const uint32_t cycle = history->program->phase_count;
    const uint64_t second_ns = history_call(history, cycle - 1, rank).end_ns;
    const uint64_t repeats = history->phases > history->simulated_phases
                                 ? saturating_between(second_ns, ns) / history->period_ns
                                 : 0;
    uint64_t low = 0, high = history->simulated_phases - 1;
    while (low < high) {
        const uint64_t middle = (low + high) / 2;
        if (history_call(history, middle, rank).end_ns > ns - repeats * history->period_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low + repeats * cycle;
}
