/* paths.c - rank 0 calls MPI by several paths, and prints their lines and what they took. */
#include "held_up.h"
#include "scenario.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#define APART __attribute__((noinline))
#define NO_TAIL_CALL __asm__ volatile("")
#define AT(name, call) (printf("at " #name " %d\n", __LINE__), call)

enum { REPLY_MS = 25, DEPTH = 1000, FIBER_STACK_BYTES = 256 * 1024 };

static char **libraries;

/* Lasts until rank 1 has slept for so long, however late either comes. */
static APART double ask(int delay_ms)
{
    int reply;
    const double began_s = MPI_Wtime();
    MPI_Sendrecv(&delay_ms, 1, MPI_INT, 1, 0, &reply, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Wtime() - began_s;
}

static APART void ask_once(void)
{
    ask(REPLY_MS);
    NO_TAIL_CALL;
}

static void answer(void)
{
    for (int delay_ms = 1; delay_ms;) {
        MPI_Recv(&delay_ms, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        sleep_ms(delay_ms);
        MPI_Send(&delay_ms, 1, MPI_INT, 0, 0, WORLD);
    }
}

static inline __attribute__((always_inline)) double inlined_layer(int delay_ms)
{
    return ask(delay_ms);
}

static APART void solve(void)
{
    double brief_s = 0, long_s = 0;
#pragma GCC unroll 2 /* so that each line has two addresses */
    for (int step = 0; step < 8; step++) {
        brief_s += AT(brief, inlined_layer(3));
        long_s += AT(long, inlined_layer(15));
    }
    printf("known rank=0 brief=%f long=%f\n", brief_s, long_s);
}

// NOLINTNEXTLINE(misc-no-recursion)
static APART void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        ask_once();
    NO_TAIL_CALL;
}

static APART void in_handler(int number)
{
    (void)number;
    ask_once();
    NO_TAIL_CALL;
}

static APART void in_fiber(void)
{
    ask_once();
    NO_TAIL_CALL;
}

/* Nothing is mapped above its stack. */
static void run_fiber(void)
{
    char *stack = mmap(NULL, 2 * (size_t)FIBER_STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stack != MAP_FAILED && munmap(stack + FIBER_STACK_BYTES, FIBER_STACK_BYTES) == 0);
    ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = FIBER_STACK_BYTES};
    fiber.uc_link = &home;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&home, &fiber);
}

static APART void from_generated_code(void)
{
    ask_once();
    NO_TAIL_CALL;
}

/* The code calls its argument. */
static void run_generated_code(void)
{
#ifdef __x86_64__
    static const unsigned char code[] = {0x50, 0xff, 0xd7, 0x58, 0xc3};
#else
    static const unsigned code[] = {0xa9bf7bfd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page =
        mmap(NULL, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page, code, sizeof code);
    CHECK(mprotect(page, sizeof code, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(page, page + sizeof code);
    ((void (*)(void (*)(void)))page)(from_generated_code);
}

static void run_odd_stacks(void)
{
    recurse(DEPTH);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler}, NULL);
    raise(SIGUSR1);
    run_fiber();
    run_generated_code();
}

/* Each is unloaded before the next, which is then likely to take its addresses. */
static void run_libraries(void)
{
    for (char **path = libraries; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        CHECK(library != NULL);
        ((void (*)(void (*)(void)))dlsym(library, "call_back"))(ask_once);
        dlclose(library);
    }
}

static void (*rank_0_plays)(void);

static void converse(void)
{
    if (rank == 1) {
        answer();
        return;
    }
    say_held_up_at_exit();
    rank_0_plays();
    ask(0);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    libraries = argv + 2;
    rank_0_plays = strcmp(argv[1], "layers") == 0       ? solve
                   : strcmp(argv[1], "odd_stacks") == 0 ? run_odd_stacks
                                                        : run_libraries;
    const int status =
        play((struct scenario[]){SCENARIO(converse, MPI_THREAD_SINGLE), {0}}, "converse");
    NO_TAIL_CALL;
    return status;
}
