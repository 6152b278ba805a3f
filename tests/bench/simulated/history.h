/* history.h - when each rank enters and leaves each call, in true time. The first two cycles are
 * simulated, and later ones repeat the second. */
#pragma once

#include "tests/bench/simulated/program.h"

struct span {
    uint64_t start_ns, end_ns;
};

struct history {
    const struct program *program;
    struct span *calls; /* by simulated phase, then by rank */
    uint32_t simulated_phases;
    uint64_t phases;
    uint64_t period_ns; /* of the second cycle */
};

int history_simulate(struct history *history, const struct program *program, struct error *err);
void history_clear(struct history *history);

/* When MPI_Init returns. */
uint64_t history_init_ns(const struct history *history, uint32_t rank);

struct span history_call(const struct history *history, uint64_t phase, uint32_t rank);

/* The first whose call ends after `ns`, which is before the rank's end. */
uint64_t history_phase_at(const struct history *history, uint32_t rank, uint64_t ns);

/* How often the run has a simulated phase. */
static inline uint64_t history_repeats(const struct history *history, uint32_t phase)
{
    return phase < history->program->phase_count ? 1 : history->program->settings.cycles - 1;
}
