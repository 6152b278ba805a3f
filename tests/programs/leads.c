/* leads.c - rank 0 waits for the last rank behind two wrappers and in a call of its own, and prints
 * the lines and what they took. A single rank waits for nobody. */
#include "held_up.h"
#include "scenario.h"

#define AT(name, call) (printf("at " #name " %d\n", __LINE__), call)
#define INLINED static inline __attribute__((always_inline))

enum { STEPS = 4 };

INLINED void lag(int delay_ms)
{
    if (rank == size - 1)
        sleep_ms(delay_ms);
}

static __attribute__((noinline)) double meet(void)
{
    const double began_s = MPI_Wtime();
    AT(wrapper, MPI_Barrier(WORLD));
    return MPI_Wtime() - began_s;
}

INLINED void sum(void)
{
    lag(20);
    MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, WORLD);
}

static void solve(void)
{
    say_held_up_at_exit();
    double brief_s = 0, long_s = 0;
#pragma GCC unroll 2 /* so that each line has two addresses */
    for (int step = 0; step < STEPS; step++) {
        lag(50);
        long_s += AT(long, meet());
        lag(10);
        brief_s += AT(brief, meet());
    }
    AT(first, (sum(), sum()));
    AT(second, (sum(), sum()));
    lag(20);
    AT(own, MPI_Bcast(&(int){0}, 1, MPI_INT, size - 1, WORLD));
    if (rank == 0)
        printf("known rank=0 brief=%f long=%f\n", brief_s, long_s);
}

int main(void)
{
    return play((struct scenario[]){SCENARIO(solve, MPI_THREAD_SINGLE), {0}}, "solve");
}
