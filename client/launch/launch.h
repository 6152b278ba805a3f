/* launch.h - which job and launch this process belongs to, from what its launcher left behind.
 * The hook uses this, so it allocates nothing and prints nothing. It may change errno. */
#pragma once

#include "proto/segment.h"

#include <stdbool.h>

struct launch {
    char job[SEGMENT_NAME_BYTES]; /* MPIWATCH_JOB, else the scheduler's, else derived */
    struct segment_batch batch;
    uint32_t restart;
    uint64_t key;        /* equal for the ranks of one MPI_COMM_WORLD */
    bool guessed;        /* no launcher that we know named the launch */
    bool job_derived;    /* from the launch or, if that is guessed, from the parent process */
    uint64_t invocation; /* the `aggctl run` above us, or 0 */
};

/* Call it before MPI_Init, which may add to the environment. An MPIWATCH_JOB that is blank or too
 * long is passed over. */
void launch_identify(struct launch *launch);

/* Tells apart the worlds that one Hydra has spawned. Call it only on the way into MPI_Init. */
void launch_ask_world(struct launch *launch);

/* For a process that turns out to be a world of its own: a key, and in place of a guessed job a
 * job, that no other process shares. `entropy` is random. */
void launch_make_single(struct launch *launch, uint64_t entropy);
