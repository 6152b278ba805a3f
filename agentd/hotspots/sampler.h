/* sampler.h - the samples of a rank with --hotspots; see proto/segment_sampling.h. */
#pragma once

#include "agentd/base/user_quota.h"
#include "agentd/hotspots/mpi_intervals.h"
#include "agentd/hotspots/perf_ring.h"
#include "agentd/hotspots/sample_counts.h"

struct sampling {
    struct code_map map;
    struct spots spots;  /* outside MPI */
    uint64_t sampled_ns; /* from here on, as in Sampling of wire.proto */
    uint64_t lost_samples;
    uint64_t main_in_mpi;
    uint64_t others_in_mpi;
    bool lacks_main_ring;
    bool lacks_other_rings;

    /* The rest is for sampling.c alone. */
    struct ring_set {
        struct ring *rings; /* the main thread's first */
        size_t count;
        struct segment_sampling_head head;
    } current, offered;
    struct spans_cursor cursor;
    uint64_t read_ns;
    uint64_t read_window_ns;
};

/* The rank as of a snapshot. Instants are on CLOCK_MONOTONIC. */
struct sampling_moment {
    struct spans_source spans;
    struct account *account;
    uint64_t now_ns;
    uint64_t from_ns; /* the edges of the window, neither later than now */
    uint64_t until_ns;
    uint64_t window_ns; /* its length without the pauses */
};

/* NULL when out of memory. */
struct sampling *sampling_create(void);
void sampling_destroy(struct sampling *sampling);

/* Maps their rings, which take over after the next reading: the main thread's, and of the others
 * as many as fit in `spare_bytes`. False if it has none. */
bool sampling_take(struct sampling *sampling, int segment_fd, const int *fds, size_t count,
                   uint64_t spare_bytes);

/* Counts the samples up to that moment. */
void sampling_read(struct sampling *sampling, const struct sampling_moment *moment);

/* Which ends the sampling, but for the main thread's while the hook has its ring too. */
void sampling_drop_rings(struct sampling *sampling);

/* The memory that it takes, with the rings. */
size_t sampling_bytes(const struct sampling *sampling);
