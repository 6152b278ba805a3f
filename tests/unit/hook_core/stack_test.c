#include "client/hook/stack/walk.h"

#include <alloca.h>
#include <criterion/criterion.h>
#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { DEEPEST = 128 };

struct path {
    const void *addresses[DEEPEST];
    int count;
};

static bool note(const void *const *return_slot, void *context)
{
    struct path *path = context;
    path->addresses[path->count++] = frame_code_address(*return_slot);
    return path->count == DEEPEST;
}

static int compared;

/* Each begins with its own call in this function. The rest must agree with libgcc's unwinder. */
static __attribute__((noinline)) void compare_with_libgcc(void)
{
    struct path path = {0};
    void *known[DEEPEST];
    const int count = backtrace(known, DEEPEST);
    cr_assert_eq(stack_walk(note, &path), STACK_TOP);
    int skipped = 0; /* a sanitizer's own frames */
    while (skipped < count - 1 && known[skipped + 1] != path.addresses[1])
        skipped++;
    cr_assert_eq(path.count, count - skipped);
    for (int i = 1; i < path.count; i++)
        cr_assert_eq(path.addresses[i], known[skipped + i]);
    compared += path.count;
}

// NOLINTBEGIN(misc-no-recursion): each level has a frame of a random kind
static void descend(int depth, unsigned *seed);

static __attribute__((noinline)) void with_large_frame(int depth, unsigned *seed)
{
    char bytes[9000];
    IN_MEMORY(bytes);
    descend(depth, seed);
    KEEP_FRAME;
}

static __attribute__((noinline)) void with_growing_frame(int depth, unsigned *seed)
{
    char *bytes = alloca(1 + (size_t)rand_r(seed) % 500);
    IN_MEMORY(bytes);
    descend(depth, seed);
    KEEP_FRAME;
}

static __attribute__((noinline)) void with_aligned_frame(int depth, unsigned *seed)
{
    _Alignas(128) char aligned[128];
    char *bytes = alloca(1 + (size_t)rand_r(seed) % 500);
    IN_MEMORY(aligned);
    IN_MEMORY(bytes);
    descend(depth, seed);
    KEEP_FRAME;
}

static int order(const void *a, const void *b)
{
    (void)a, (void)b;
    compare_with_libgcc();
    return 0;
}

static __attribute__((noinline)) void descend(int depth, unsigned *seed)
{
    static void (*const kinds[])(int, unsigned *) = {with_large_frame, with_growing_frame,
                                                     with_aligned_frame};
    if (depth > 0)
        kinds[rand_r(seed) % 3](depth - 1, seed);
    else
        qsort((int[]){1, 2}, 2, sizeof(int), order);
    KEEP_FRAME;
}
// NOLINTEND(misc-no-recursion)

Test(stack, a_walk_agrees_with_libgcc_through_any_kind_of_frame)
{
    unsigned seed = 1;
    for (int depth = 0; depth < 30; depth++)
        descend(depth, &seed);
    cr_assert_gt(compared, 30 * 30);
}

static enum stack_end end_in_handler;

static void walk_in_handler(int number)
{
    (void)number;
    end_in_handler = stack_walk(note, &(struct path){0});
}

Test(stack, a_walk_ends_at_a_signal_handler)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = walk_in_handler}, NULL);
    raise(SIGUSR1);
    cr_assert_neq(end_in_handler, STACK_GOES_ON);
#ifdef __x86_64__
    cr_assert_eq(end_in_handler, STACK_SIGNAL);
#endif
}

Test(stack, guard_pages_and_holes_cannot_be_read)
{
    enum { PAGE = 64 * 1024 };
    char *pages =
        mmap(NULL, 4 * (size_t)PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *second = pages + PAGE, *guard = second + PAGE, *hole = guard + PAGE;
    cr_assert_eq(mprotect(guard, PAGE, PROT_NONE), 0);
    cr_assert_eq(munmap(hole, PAGE), 0);
    cr_assert(stack_can_read(second, pages));
    cr_assert_not(stack_can_read(guard, pages));
    cr_assert_not(stack_can_read(hole, pages));
}
