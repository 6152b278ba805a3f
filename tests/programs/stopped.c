/* Two ranks for a test to stop: rank 0 computes until the file "go" appears, and rank 1 waits for
 * it. Each says how long that took by the wall clock, with the stop in it. */
#include "held_up.h"
#include "scenario.h"

static void compute_for(double seconds)
{
    for (const double until_s = MPI_Wtime() + seconds; MPI_Wtime() < until_s;)
        continue;
}

static void announce(void)
{
    char name[32];
    snprintf(name, sizeof name, "pid-%d-%d", rank, getpid());
    FILE *file = fopen(name, "we");
    CHECK(file && fclose(file) == 0);
}

static void held(void)
{
    const double began_s = MPI_Wtime();
    say_held_up_at_exit();
    MPI_Barrier(WORLD);
    compute_for(0.15);
    MPI_Pcontrol(5);
    const double opened_s = MPI_Wtime();
    announce();
    while (rank == 0 && access("go", F_OK) != 0)
        compute_for(0.001);
    int value = 0;
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    const double region_s = MPI_Wtime() - opened_s;
    MPI_Pcontrol(-5);
    compute_for(0.15);
    MPI_Barrier(WORLD);
    printf("known rank=%d wall_s=%f region_s=%f\n", rank, MPI_Wtime() - began_s, region_s);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(held, MPI_THREAD_SINGLE), {0}};
    return play(scenarios, argv[argc > 1]);
}
