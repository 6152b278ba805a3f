#include "client/hook/polls/preemption.h"

#include "client/hook/base/timebase.h"

#include <sys/resource.h>

uint64_t preemption_read(struct preemption *watch, uint64_t since_ticks)
{
    KEEP_ERRNO;
    const struct preemption last = *watch;
    struct rusage usage;
    watch->read_ticks = timebase_now();
    if (getrusage(RUSAGE_THREAD, &usage) != 0)
        return 0;
    watch->sleeps = usage.ru_nvcsw;
    watch->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (last.read_ticks < since_ticks || watch->sleeps != last.sleeps)
        return 0;
    const uint64_t busy_until = timebase_after(last.read_ticks, watch->cpu_ns - last.cpu_ns);
    return saturating_between(busy_until, watch->read_ticks);
}
