/* sampler.h - the samples of a rank with --hotspots; see proto/segment_sampling.h. */
#pragma once

#include "agentd/base/user_quota.h"
#include "agentd/hotspots/mpi_intervals.h"
#include "agentd/hotspots/perf_ring.h"
#include "agentd/hotspots/sample_counts.h"
#include "agentd/hotspots/stack_queue.h"

struct sampler {
    struct code_map map;
    struct sample_counts counts; /* outside MPI */
    uint64_t sampled_ns;         /* from here on, as in Sampling of wire.proto */
    uint64_t lost_samples;
    uint64_t main_in_mpi;
    uint64_t others_in_mpi;
    bool lacks_main_ring;
    bool lacks_other_rings;

    /* The rest is for sampler.c alone. */
    struct ring_set {
        struct perf_ring *rings; /* the main thread's first */
        size_t count;
        struct perf_ring stacks; /* has no page if there is none */
        struct segment_sampling_head head;
    } current, offered;
    struct stack_queue queue;
    struct mpi_intervals_cursor cursor;
    uint64_t read_ns;
    uint64_t read_window_ns;
};

/* The rank as of a snapshot. Instants are on CLOCK_MONOTONIC. */
struct sampler_moment {
    struct mpi_intervals_source intervals;
    struct user_quota *quota;
    int staging_fd; /* for control_block_write */
    uint64_t now_ns;
    uint64_t from_ns; /* the edges of the window, neither later than now */
    uint64_t until_ns;
    uint64_t window_ns; /* its length without the pauses */
};

/* NULL when out of memory. */
struct sampler *sampler_create(void);
void sampler_destroy(struct sampler *sampler);

/* Maps the rings of these perf events, which take over after the next reading: the main thread's,
 * and of the others and the stacks as many as fit in `spare_bytes`. False if it has none. */
bool sampler_take(struct sampler *sampler, int segment_fd, const int *fds, size_t count,
                  uint64_t spare_bytes);

/* Counts the samples up to that moment. */
void sampler_read(struct sampler *sampler, const struct sampler_moment *moment);

/* This ends the sampling, except for the main thread's while the hook has its ring too. */
void sampler_drop_rings(struct sampler *sampler);

/* The sampler's memory, with its rings. */
size_t sampler_bytes(const struct sampler *sampler);
