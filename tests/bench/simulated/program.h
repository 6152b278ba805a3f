/* program.h - what a simulated job does. All ranks go through the same phases, each of which is
 * some work and then one call. A cycle of phases ends in a collective of the world, so it can
 * repeat. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stdint.h>

struct settings {
    uint64_t seed, ranks, node_ranks;
    const char *pattern;
    uint64_t cycle_steps, cycles;
    uint64_t work_ns, noise_pct; /* of a step */
    uint64_t first_heavy, heavy_ranks, heavy_pct, heavy_steps;
    uint64_t bytes, latency_ns, network_mb_s, slow_link, slow_link_mb_s;
    uint64_t init_spread_ns, exit_spread_ns, clock_spread_ns, drift_ppb;
};

/* In a shift the even stages of a pipeline send to the next, or the odd ones do. */
enum call { HALO, EVEN_SHIFT, ODD_SHIFT, ROW, COLUMN, WORLD, CALLS };

enum { MOST_PEERS = 26, REDUCED_BYTES = 8 };

struct phase {
    enum call call;
    double work;            /* as a share of a step's */
    uint32_t before[CALLS]; /* how many of each the cycle has had */
};

struct peers {
    uint32_t count;
    uint32_t ranks[MOST_PEERS];
};

struct program {
    struct settings settings;
    uint32_t ranks;
    uint32_t row_ranks, stage_ranks;
    struct phase *phases; /* of a cycle, and one more for its sums */
    uint32_t phase_count, step_phases;
    struct peers *neighbours; /* by rank */
};

/* The ranks `first + i * stride`, for each i under `count`. */
struct members {
    uint32_t first, stride, count;
};

/* Takes a zeroed program with its settings. */
int program_lay_out(struct program *program, struct error *err);
void program_clear(struct program *program);

static inline bool call_is_collective(enum call call)
{
    return call >= ROW;
}

static inline uint32_t program_node(const struct program *program, uint32_t rank)
{
    return rank / (uint32_t)program->settings.node_ranks;
}

/* From here on a phase is numbered from the start of the run. */
static inline enum call program_call(const struct program *program, uint64_t phase)
{
    return program->phases[phase % program->phase_count].call;
}

uint64_t program_calls_before(const struct program *program, uint64_t phase, enum call call);

/* `spare` may hold the result. A rank with no peers makes no call. */
const struct peers *program_peers(const struct program *program, uint32_t rank, enum call call,
                                  struct peers *spare);
struct members program_members(const struct program *program, uint32_t rank, enum call call);
uint32_t program_function(const struct program *program, uint32_t rank, enum call call);
uint64_t program_bytes(const struct program *program, enum call call);

/* Whether a message waits for its receiver. */
bool program_has_handshake(const struct program *program, enum call call);
