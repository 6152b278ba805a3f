#include "aggregatord/analysis/views/unsampled.h"

#include <math.h>

#define WHOLE_SHARE 0.99

/* A shorter gap is the rounding of clocks. */
#define LEAST_MISSED_S 1e-4

const struct unsampled_label unsampled_labels[UNSAMPLED_ROWS] = {
    [UNSAMPLED_MPI_LIBRARY] = {"mpi-library", "(MPI library, between calls)"},
    [UNSAMPLED_OPENMP] = {"openmp", "(OpenMP waiting)"},
    [UNSAMPLED_KERNEL] = {"kernel", "(kernel)"},
    [UNSAMPLED_BLOCKED] = {"blocked", "(off the CPU: blocked)"},
    [UNSAMPLED_CORE_WAIT] = {"core-wait", "(off the CPU: no free core)"},
    [UNSAMPLED_UNDIVIDED] = {"kernel-or-off-cpu", "(kernel, or off the CPU)"},
    [UNSAMPLED_MISSED] = {"missed", "(not sampled)"},
};

static double less(double amount, double part)
{
    return fmax(amount - part, 0);
}

/* The kernel's time and the wait for a core are known only with those inside MPI, so they share
 * what the sleep leaves in the same proportion. */
static void divide(struct unsampled *out, const struct sampled_rank *rank, double rest_s)
{
    const double kernel_s = less(rank->cpu.main_s, rank->code.main_s + rank->mpi_library.main_s +
                                                       rank->openmp.main_s + rank->in_mpi.main_s);
    const double awake_s = kernel_s + rank->core_wait_s;
    const double blocked_s =
        fmin(rest_s, fmax(rank->blocked_s, fmin(rest_s - awake_s, rank->blocked_max_s)));
    const double share = awake_s > 0 ? fmin((rest_s - blocked_s) / awake_s, 1) : 0;
    out->rows[UNSAMPLED_BLOCKED].main_s = blocked_s;
    out->rows[UNSAMPLED_KERNEL].main_s = share * kernel_s;
    out->rows[UNSAMPLED_CORE_WAIT].main_s = share * rank->core_wait_s;
}

struct unsampled unsampled_of(const struct sampled_rank *rank)
{
    struct unsampled out = {0};
    const double gap_s = rank->compute_s * (1 - rank->sampled_share);
    const double missed_s = gap_s < LEAST_MISSED_S ? 0 : gap_s;
    const double seen_s = rank->compute_s - missed_s;
    out.rows[UNSAMPLED_MISSED].main_s = missed_s;

    /* Untimed polls leave samples in the library, and are MPI time already. */
    const double left_s = less(seen_s, rank->code.main_s + rank->openmp.main_s);
    const double library_s = fmin(rank->mpi_library.main_s, left_s);
    out.rows[UNSAMPLED_MPI_LIBRARY] = (struct thread_times){library_s, rank->mpi_library.others_s};

    /* An idle thread that sleeps leaves no samples. */
    const double idle_s = fmax(rank->openmp.others_s, rank->openmp_idle_s - rank->openmp.main_s);
    out.rows[UNSAMPLED_OPENMP] = (struct thread_times){rank->openmp.main_s, idle_s};

    const bool is_whole = rank->sampled_share >= WHOLE_SHARE;
    if (is_whole &&
        !isnan(rank->cpu.main_s + rank->blocked_s + rank->blocked_max_s + rank->core_wait_s))
        divide(&out, rank, left_s - library_s);
    else
        out.rows[UNSAMPLED_UNDIVIDED].main_s = left_s - library_s;
    out.rows[is_whole ? UNSAMPLED_KERNEL : UNSAMPLED_MISSED].others_s =
        less(rank->cpu.others_s,
             rank->code.others_s + rank->mpi_library.others_s + idle_s + rank->in_mpi.others_s);
    return out;
}
