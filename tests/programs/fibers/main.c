/* One rank whose user-level threads switch stacks inside MPI calls. Its second argument is a seed.
 */
#include "../scenario.h"
#include "yielding.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { FIBERS = 6, ROUNDS = 40, TESTS = 50, STACK_BYTES = 256 * 1024, GUARD_BYTES = 64 * 1024 };

static unsigned seed;
static MPI_Comm comms[FIBERS];

/* Fiber n sends itself messages of n + 1 ints, with room for more. */
static void talk(int n)
{
    int out[FIBERS] = {0}, in[FIBERS], done;
    MPI_Request requests[2];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Send(out, n + 1, MPI_INT, 0, n, WORLD);
        MPI_Recv(in, FIBERS, MPI_INT, 0, n, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(in, FIBERS, MPI_INT, 0, n, WORLD, &requests[0]);
        for (int i = 0; i < TESTS; i++)
            MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
        MPI_Isend(out, n + 1, MPI_INT, 0, n, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Allreduce(out, in, n + 1, MPI_INT, MPI_SUM, comms[n]);
    }
}

static char *map_stacks(size_t bytes)
{
    char *stacks = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stacks != MAP_FAILED);
    return stacks;
}

static void talk_on(char *stacks, size_t stack_bytes, int threads)
{
    static char buffer[1 << 16];
    MPI_Buffer_attach(buffer, sizeof buffer);
    for (int n = 0; n < FIBERS; n++) {
        MPI_Comm_dup(WORLD, &comms[n]);
        fibers_add(talk, stacks + (size_t)n * STACK_BYTES, stack_bytes);
    }
    fibers_run(threads, seed);
}

static char *guarded_stacks(void)
{
    char *stacks = map_stacks((size_t)FIBERS * STACK_BYTES);
    for (size_t n = 1; n <= FIBERS; n++)
        CHECK(mprotect(stacks + n * STACK_BYTES - GUARD_BYTES, GUARD_BYTES, PROT_NONE) == 0);
    return stacks;
}

static void guarded(void)
{
    talk_on(guarded_stacks(), STACK_BYTES - GUARD_BYTES, 1);
}

static void inside_the_main_stack(void)
{
    _Alignas(64) char stacks[FIBERS * STACK_BYTES];
    talk_on(stacks, STACK_BYTES, 1);
}

static void in_three_threads(void)
{
    talk_on(guarded_stacks(), STACK_BYTES - GUARD_BYTES, 3);
}

static jmp_buf escape;

static void jump_out(MPI_Comm *comm, int *error, ...) // NOLINT(readability-non-const-parameter)
{
    (void)comm, (void)error;
    longjmp(escape, 1);
}

static void fail(int n)
{
    if (!setjmp(escape))
        MPI_Ssend(&n, 1, MPI_INT, 99, 0, WORLD);
}

static void meet(int n)
{
    (void)n;
    MPI_Barrier(WORLD);
}

/* A call is left by a jump, and its stack is unmapped. The next comes from below, then above. */
static void unmapped(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    for (size_t failing = 2; failing-- > 0;) {
        char *stacks = map_stacks((size_t)2 * STACK_BYTES);
        fibers_add(fail, stacks + failing * STACK_BYTES, STACK_BYTES);
        fibers_run(1, seed);
        CHECK(munmap(stacks + failing * STACK_BYTES, STACK_BYTES) == 0);
        fibers_add(meet, stacks + (1 - failing) * STACK_BYTES, STACK_BYTES);
        fibers_run(1, seed);
    }
}

static void mark(void)
{
    CHECK(MPI_Pcontrol(5) == MPI_SUCCESS);
}

/* Nothing but a guard page lies above the caller's frame. */
static void marks_at_the_top(void)
{
    ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = guarded_stacks(), .ss_size = STACK_BYTES - GUARD_BYTES};
    fiber.uc_link = &home;
    makecontext(&fiber, mark, 0);
    swapcontext(&home, &fiber);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(guarded, MPI_THREAD_SINGLE),
        SCENARIO(inside_the_main_stack, MPI_THREAD_SINGLE),
        SCENARIO(in_three_threads, MPI_THREAD_MULTIPLE),
        SCENARIO(unmapped, MPI_THREAD_SINGLE),
        SCENARIO(marks_at_the_top, MPI_THREAD_SINGLE),
        {0},
    };
    CHECK(argc == 3);
    seed = (unsigned)strtoul(argv[2], NULL, 10);
    return play(scenarios, argv[1]);
}
