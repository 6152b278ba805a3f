/* pmu.c - a seccomp filter may kill us for asking, so under any filter we do not ask.
 * The program may close our descriptors and reuse their numbers, so each use checks first.
 * Only new threads inherit an event, so each thread that exists already gets its own. */
#include "client/hook/counters/pmu.h"

#include "client/hook/base/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DESCRIPTOR_LIMIT_SHARE = 8, /* we take an eighth at most */
    MOST_PARANOID = 2,          /* that lets a process count its own user time */
    INHERIT_THREAD_BIT = 35,    /* of the flags. Headers before Linux 5.13 do not name it. */
};

static const struct {
    uint32_t type;
    uint64_t config;
} kinds[SEGMENT_EVENTS] = {
    [SEGMENT_EVENT_cycles] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    [SEGMENT_EVENT_instructions] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
#ifdef __aarch64__ /* There the generic event is of the first level. */
    [SEGMENT_EVENT_cache_misses] = {PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_LL |
                                                            PERF_COUNT_HW_CACHE_OP_READ << 8 |
                                                            PERF_COUNT_HW_CACHE_RESULT_MISS << 16},
#else
    [SEGMENT_EVENT_cache_misses] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
#endif
};

enum segment_hardware pmu_forecast(void)
{
    if (!procfs_has_pmu())
        return SEGMENT_HARDWARE_NO_PMU;
    if (procfs_may_filter_calls())
        return SEGMENT_HARDWARE_SECCOMP;
    return procfs_perf_paranoia() > MOST_PARANOID ? SEGMENT_HARDWARE_FORBIDDEN
                                                  : SEGMENT_HARDWARE_NOT_YET;
}

static int open_event(uint32_t event, pid_t thread, bool spares_children)
{
    struct perf_event_attr attributes = {.type = kinds[event].type,
                                         .size = PERF_ATTR_SIZE_VER0,
                                         .config = kinds[event].config,
                                         .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                        PERF_FORMAT_TOTAL_TIME_RUNNING,
                                         .inherit = 1,
                                         .exclude_kernel = 1,
                                         .exclude_hv = 1};
    uint8_t *flags = (uint8_t *)&attributes + offsetof(struct perf_event_attr, read_format) +
                     sizeof attributes.read_format;
    flags[INHERIT_THREAD_BIT / 8] |= (uint8_t)(spares_children << INHERIT_THREAD_BIT % 8);
    return procfs_above_streams(
        (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC));
}

/* Returns 0 or an errno. */
static int add_counter(struct pmu *pmu, uint32_t event, pid_t thread)
{
    struct pmu_counter counter = {.descriptor = open_event(event, thread, true), .event = event};
    if (counter.descriptor < 0 && errno == EINVAL)
        counter.descriptor = open_event(event, thread, false);
    if (counter.descriptor < 0)
        return errno;
    struct stat facts;
    if (syscall(SYS_fstat, counter.descriptor, &facts) != 0 ||
        ioctl(counter.descriptor, PERF_EVENT_IOC_ID, &counter.id) != 0) {
        close(counter.descriptor);
        return EIO;
    }
    pmu->device = facts.st_dev;
    pmu->inode = facts.st_ino;
    pmu->counters[pmu->count++] = counter;
    return 0;
}

static enum segment_hardware state_after(int error)
{
    switch (error) {
    case 0:
    case ESRCH: /* the thread has just ended */
        return SEGMENT_HARDWARE_COUNTING;
    case ENOENT:
    case ENODEV:
    case ENOSYS:
    case EOPNOTSUPP:
        return SEGMENT_HARDWARE_NO_PMU;
    case EACCES:
    case EPERM:
        return SEGMENT_HARDWARE_FORBIDDEN;
    case EMFILE:
    case ENFILE:
        return SEGMENT_HARDWARE_NO_DESCRIPTORS;
    case EBUSY:
        return SEGMENT_HARDWARE_OTHER_TOOL;
    default:
        return SEGMENT_HARDWARE_FAILED;
    }
}

/* An event that the processor lacks does not keep the others from counting. */
static enum segment_hardware add_threads(struct pmu *pmu, const pid_t *threads, size_t count)
{
    for (size_t t = 0; t < count; t++) {
        for (uint32_t event = 0; event < SEGMENT_EVENTS; event++) {
            const enum segment_hardware state = state_after(add_counter(pmu, event, threads[t]));
            if (state != SEGMENT_HARDWARE_COUNTING && state != SEGMENT_HARDWARE_NO_PMU)
                return state;
        }
        if (pmu->count == 0)
            return SEGMENT_HARDWARE_NO_PMU;
    }
    return SEGMENT_HARDWARE_COUNTING;
}

static bool can_spare(size_t descriptors)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           descriptors <= limit.rlim_cur / DESCRIPTOR_LIMIT_SHARE;
}

enum segment_hardware pmu_open(struct pmu *pmu)
{
    pid_t threads[PMU_THREADS];
    const size_t count = procfs_list_threads(threads, PMU_THREADS);
    if (count == 0)
        return SEGMENT_HARDWARE_FAILED;
    if (procfs_may_filter_calls())
        return SEGMENT_HARDWARE_SECCOMP;
    if (count > PMU_THREADS || !can_spare(count * SEGMENT_EVENTS))
        return SEGMENT_HARDWARE_NO_DESCRIPTORS;
    const enum segment_hardware state = add_threads(pmu, threads, count);
    if (state != SEGMENT_HARDWARE_COUNTING)
        pmu_close(pmu);
    return state;
}

static bool is_ours(const struct pmu *pmu, const struct pmu_counter *counter)
{
    struct stat facts;
    uint64_t id;
    return syscall(SYS_fstat, counter->descriptor, &facts) == 0 && facts.st_dev == pmu->device &&
           facts.st_ino == pmu->inode && ioctl(counter->descriptor, PERF_EVENT_IOC_ID, &id) == 0 &&
           id == counter->id;
}

bool pmu_read(const struct pmu *pmu, struct segment_event events[SEGMENT_EVENTS])
{
    memset(events, 0, SEGMENT_EVENTS * sizeof *events);
    for (uint32_t i = 0; i < pmu->count; i++) {
        const struct pmu_counter *counter = &pmu->counters[i];
        struct segment_event one, *sum = &events[counter->event];
        if (!is_ours(pmu, counter) ||
            procfs_read(counter->descriptor, &one, sizeof one) != sizeof one)
            return false;
        sum->count += one.count;
        sum->enabled_ns += one.enabled_ns;
        sum->running_ns += one.running_ns;
    }
    return true;
}

void pmu_close(struct pmu *pmu)
{
    for (uint32_t i = 0; i < pmu->count; i++)
        if (is_ours(pmu, &pmu->counters[i]))
            close(pmu->counters[i].descriptor);
    pmu->count = 0;
}
