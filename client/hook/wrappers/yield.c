/* yield.c - sched_yield, which is timed between two polls and otherwise only passed on.
 * No counter of the kernel's tells a yield that finds nothing else to run from work. */
#include "client/hook/counters/blocked_time.h"
#include "client/preload/loaded.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

static int yield_directly(void)
{
    return (int)syscall(SYS_sched_yield);
}

static int (*next_yield)(void) = yield_directly;

/* Not at the first call, which may come from inside an allocator that dlsym would use. */
static __attribute__((constructor)) void find_next_yield(void)
{
    int (*next)(void);
    *(void **)&next = loaded_dlsym(RTLD_NEXT, "sched_yield");
    if (next)
        STORE_RELAXED(next_yield, next);
}

EXPORTED int sched_yield(void)
{
    struct recorder *recorder = recorder_current;
    if (!recorder || !recorder->polls.unbroken ||
        (recorder->frame && !blocked_time_intercepts(recorder)))
        return LOAD_RELAXED(next_yield)();
    const uint64_t start_ticks = timebase_now();
    const int result = LOAD_RELAXED(next_yield)();
    const uint64_t ticks = saturating_between(start_ticks, timebase_now());
    if (recorder == recorder_of_this_thread() && recorder->polls.unbroken) {
        recorder->gaps.yielded_ticks += ticks;
        polls_note_yield(&recorder->polls, ticks);
    }
    return result;
}
