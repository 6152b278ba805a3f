/* unsampled.h - the rows of a rank's hotspots that are not the program's functions or MPI's.
 * Samples are of user mode alone, so the rest is what they leave of the rank's own clocks. */
#pragma once

#include <stdbool.h>

struct thread_times {
    double main_s;
    double others_s;
};

/* Of one rank's window. What is unknown is NaN. */
struct sampled_rank {
    double compute_s;
    double sampled_share;     /* of the window */
    struct thread_times code; /* these three are the samples outside MPI calls */
    struct thread_times mpi_library;
    struct thread_times openmp;
    struct thread_times in_mpi;
    struct thread_times cpu;
    double blocked_s;
    double blocked_max_s;
    double core_wait_s;
    double openmp_idle_s; /* summed over threads */
};

enum unsampled_row {
    UNSAMPLED_MPI_LIBRARY,
    UNSAMPLED_OPENMP,
    UNSAMPLED_KERNEL,
    UNSAMPLED_BLOCKED,
    UNSAMPLED_CORE_WAIT,
    UNSAMPLED_UNDIVIDED, /* in place of those three */
    UNSAMPLED_MISSED,
    UNSAMPLED_ROWS,
};

struct unsampled {
    struct thread_times rows[UNSAMPLED_ROWS];
};

struct unsampled unsampled_of(const struct sampled_rank *rank);

struct unsampled_label {
    const char *kind;
    const char *name;
};

extern const struct unsampled_label unsampled_labels[UNSAMPLED_ROWS];
