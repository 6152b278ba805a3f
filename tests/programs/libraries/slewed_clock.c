/* A CLOCK_MONOTONIC that runs a twelfth fast, as while chrony sets the time. */
#include <dlfcn.h>
#include <stdint.h>
#include <time.h>

enum { NS_PER_S = 1000000000 };

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    static int (*next)(clockid_t, struct timespec *);
    static int64_t first_ns;
    if (!next)
        next = (int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime");
    const int result = next(clock_id, tp);
    if (result != 0 || clock_id != CLOCK_MONOTONIC)
        return result;
    int64_t ns = (int64_t)tp->tv_sec * NS_PER_S + tp->tv_nsec;
    first_ns = first_ns ? first_ns : ns;
    ns += (ns - first_ns) / 12;
    *tp = (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
    return 0;
}
