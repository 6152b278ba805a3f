/* openmp_link.h - what the hook and the OpenMP library export for each other. Either may be absent,
 * so each refers to the other weakly. */
#pragma once

#include "client/preload/compiler.h"
#include "proto/segment.h"

#include <stddef.h>

struct openmp_link {
    uint32_t segment_version;
    bool (*is_disabled)(void);
    /* The rest is for a rank that is followed. Any thread may call them. */
    uint64_t (*window_ticks)(void);          /* the window so far, without its pauses */
    uint64_t (*mpi_ticks)(void);             /* of that, in the thread that initialised MPI */
    bool (*back)(void *start, size_t bytes); /* as rows_populate */
};

extern EXPORTED const struct openmp_link mpiwatch_openmp_host;

/* The hook calls it after MPI_Init, and before MPI_Finalize for a runtime that was loaded since.
 * The segment stays mapped for good. */
EXPORTED void mpiwatch_openmp_follow(struct segment *segment);
