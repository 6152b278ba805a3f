/* perf_events.c - the kernel gives a ring to an inherited event only if it is tied to one CPU. So
 * threads yet to come are covered by an event of the main thread for each CPU that they may use.
 * Each thread that exists has one of its own, for any CPU, and the main thread's comes first.
 * A seccomp filter may kill us for asking, so under any filter we do not ask. */
#include "client/hook/hotspots/perf_events.h"

#include "client/hook/base/procfs.h"
#include "proto/segment_stacks.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { DESCRIPTOR_LIMIT_SHARE = 4, ANY_CPU = -1 };

/* struct perf_event_attr as of Linux 4.1, and its flags, which older headers do not all name. */
struct attributes {
    uint32_t type, size;
    uint64_t config, period_ns, sample_type, read_format, flags;
    uint64_t unused[4];
    uint64_t registers;
    uint32_t stack_bytes;
    int32_t clock;
};

#define INHERIT (UINT64_C(1) << 1)
#define EXCLUDE_KERNEL (UINT64_C(1) << 5)
#define EXCLUDE_HYPERVISOR (UINT64_C(1) << 6)
#define MMAP (UINT64_C(1) << 8)
#define SAMPLE_ID_ALL (UINT64_C(1) << 18)
#define MMAP2 (UINT64_C(1) << 23)
#define USE_CLOCK (UINT64_C(1) << 25)
#define BUILD_ID (UINT64_C(1) << 34) /* these three work from Linux 5.13 */
#define INHERIT_THREADS_ONLY (UINT64_C(1) << 35)
#define REMOVE_ON_EXEC (UINT64_C(1) << 36)

struct opening {
    struct perf_events *events;
    size_t room;
    bool lacks_some;
};

/* Older kernels do without `newer_flags`. */
static int open_event(struct attributes attributes, pid_t thread, int cpu, uint64_t newer_flags)
{
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.size = sizeof attributes;
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.flags |= EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR | USE_CLOCK | newer_flags;
    attributes.clock = CLOCK_MONOTONIC;
    long descriptor =
        syscall(SYS_perf_event_open, &attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    attributes.flags &= ~newer_flags;
    if (descriptor < 0 && errno == EINVAL)
        descriptor =
            syscall(SYS_perf_event_open, &attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return procfs_above_streams((int)descriptor);
}

static int open_sampler(pid_t thread, int cpu)
{
    const bool inherits = cpu != ANY_CPU;
    return open_event(
        (struct attributes){.period_ns = SAMPLING_PERIOD_NS,
                            .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                            .flags = MMAP | MMAP2 | SAMPLE_ID_ALL | (inherits ? INHERIT : 0)},
        thread, cpu, BUILD_ID | REMOVE_ON_EXEC | (inherits ? INHERIT_THREADS_ONLY : 0));
}

static void add_stacks(const struct opening *opening, pid_t main_thread)
{
    struct perf_events *events = opening->events;
    const struct attributes attributes = {.period_ns = STACKS_PERIOD_NS,
                                          .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                                         PERF_SAMPLE_REGS_USER |
                                                         PERF_SAMPLE_STACK_USER,
                                          .registers = STACKS_REGISTERS,
                                          .stack_bytes = STACKS_COPIED_BYTES};
    const int descriptor = events->count < opening->room
                               ? open_event(attributes, main_thread, ANY_CPU, REMOVE_ON_EXEC)
                               : -1;
    events->has_stacks = descriptor >= 0;
    if (events->has_stacks)
        events->descriptors[events->count++] = descriptor;
}

/* Returns 0 or an errno. */
static int add(struct opening *opening, pid_t thread, int cpu)
{
    struct perf_events *events = opening->events;
    int descriptor = -1;
    errno = EMFILE;
    if (events->count < opening->room)
        descriptor = open_sampler(thread, cpu);
    if (descriptor < 0) {
        /* A thread that has ended, or a CPU that is offline, is no loss. */
        opening->lacks_some |= errno != ESRCH && errno != ENODEV;
        return errno;
    }
    events->descriptors[events->count++] = descriptor;
    return 0;
}

static enum segment_sampling_state state_after(int error)
{
    switch (error) {
    case EACCES:
    case EPERM:
        return SAMPLING_FORBIDDEN;
    case EINVAL:
    case E2BIG:
    case ENOENT:
    case ENODEV:
    case ENOSYS:
    case EOPNOTSUPP:
        return SAMPLING_UNSUPPORTED;
    case EMFILE:
    case ENFILE:
        return SAMPLING_NO_DESCRIPTORS;
    default:
        return SAMPLING_FAILED;
    }
}

/* Then the main thread may have been given its own place already, and the others' are unknown. */
static bool openmp_binds_threads(void)
{
    return getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY") ||
           getenv("KMP_AFFINITY");
}

static void add_future_threads(struct opening *opening, pid_t main_thread)
{
    cpu_set_t allowed = {0};
    const bool known = syscall(SYS_sched_getaffinity, main_thread, sizeof allowed, &allowed) >= 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET((size_t)cpu, &allowed))
            add(opening, main_thread, cpu);
    const long cpus = !known || openmp_binds_threads() ? sysconf(_SC_NPROCESSORS_CONF) : 0;
    for (int cpu = 0; cpu < cpus; cpu++)
        if (!CPU_ISSET((size_t)cpu, &allowed))
            add(opening, main_thread, cpu);
}

static size_t descriptors_to_spare(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t share = limit.rlim_cur / DESCRIPTOR_LIMIT_SHARE;
    return share < SAMPLING_MOST_EVENTS ? share : SAMPLING_MOST_EVENTS;
}

enum segment_sampling_state perf_events_open(struct perf_events *events, uint32_t main_thread)
{
    events->count = 0;
    events->has_stacks = false;
    if (procfs_may_filter_calls())
        return SAMPLING_SECCOMP;
    /* Listed first, or a thread that starts meanwhile would be sampled twice. */
    pid_t threads[SAMPLING_MOST_EVENTS];
    const size_t count = procfs_list_threads(threads, SAMPLING_MOST_EVENTS);
    struct opening opening = {events, descriptors_to_spare(), count > SAMPLING_MOST_EVENTS};
    const int error = add(&opening, (pid_t)main_thread, ANY_CPU);
    if (error)
        return state_after(error);
    add_stacks(&opening, (pid_t)main_thread);
    add_future_threads(&opening, (pid_t)main_thread);
    for (size_t i = 0; i < count && i < SAMPLING_MOST_EVENTS; i++)
        if (threads[i] != (pid_t)main_thread)
            add(&opening, threads[i], ANY_CPU);
    return opening.lacks_some ? SAMPLING_SOME_THREADS : SAMPLING_ON;
}

void perf_events_close(struct perf_events *events, size_t kept)
{
    while (events->count > kept)
        close(events->descriptors[--events->count]);
    events->has_stacks &= kept > 1;
}
