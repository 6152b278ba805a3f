/* Two callers of one kernel, in one stretch with no MPI call. Each rank prints their CPU times. */
#include "burn.h"
#include "scenario.h"

#include <alloca.h>

#define CALLER __attribute__((noinline))

BURNER(kernel)

static double assemble_s, solve_s;

static CALLER void assemble(double seconds)
{
    assemble_s += kernel(seconds);
}

/* Its frame is found by the frame pointer. */
static CALLER void solve(double seconds)
{
    char *room = alloca(1000 + (size_t)rank);
    __asm__ volatile("" : : "r"(room) : "memory");
    solve_s += kernel(seconds);
}

static CALLER void steps(void)
{
    assemble(rank == 0 ? 0.3 : 1.2);
    solve(0.9);
    sleep_ms(600); /* for the agent to queue the last stacks */
    MPI_Barrier(WORLD);
    printf("known rank=%d assemble=%f solve=%f\n", rank, assemble_s, solve_s);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(steps, MPI_THREAD_SINGLE), {0}};
    return play(scenarios, argv[argc > 1]);
}
