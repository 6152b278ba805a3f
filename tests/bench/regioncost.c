/* regioncost.c - nanoseconds for an empty parallel region, a barrier and a task: the best of many
 * short rounds. docs/using/openmp.md has the commands. */
#include <math.h>
#include <mpi.h>
#include <omp.h>
#include <stdio.h>

enum { ROUNDS = 100, REPEATS = 100 };

static void regions(void)
{
    for (int i = 0; i < REPEATS; i++) {
#pragma omp parallel
        __asm__ volatile("");
    }
}

static void barriers(void)
{
#pragma omp parallel
    for (int i = 0; i < REPEATS; i++) {
#pragma omp barrier
    }
}

static void tasks(void)
{
#pragma omp parallel
#pragma omp single
    for (int i = 0; i < REPEATS; i++) {
#pragma omp task
        __asm__ volatile("");
    }
}

static double best_ns(void (*round)(void))
{
    double best_s = INFINITY;
    for (int i = 0; i < ROUNDS; i++) {
        const double from = omp_get_wtime();
        round();
        const double took_s = omp_get_wtime() - from;
        best_s = took_s < best_s ? took_s : best_s;
    }
    return best_s / REPEATS * 1e9;
}

int main(void)
{
    MPI_Init(NULL, NULL);
    printf("region %.0f ns\n", best_ns(regions));
    printf("barrier %.0f ns\n", best_ns(barriers));
    printf("task %.0f ns\n", best_ns(tasks));
    return MPI_Finalize();
}
