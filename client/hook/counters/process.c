#include "client/hook/counters/process.h"

#include "client/hook/base/procfs.h"
#include "client/hook/base/timebase.h"
#include "client/hook/counters/deltas.h"
#include "client/hook/counters/loaded_libraries.h"
#include "client/hook/counters/pmu.h"
#include "client/hook/counters/shared_pages.h"
#include "client/hook/mpi/bypass.h"
#include "client/hook/segment/rows.h"
#include "client/hook/segment/window.h"
#include "client/preload/loader_lock.h"
#include "common/saturating.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Opening the hardware's counters would be too large a share of a shorter run. */
#define HARDWARE_DELAY_NS (5 * NS_PER_S)

struct reading {
    uint64_t at_ticks;
    uint64_t window_ticks;
    struct segment_counts counts;
    struct segment_event events[SEGMENT_EVENTS];
};

static struct {
    struct segment_counters *counters;
    enum hardware_wish wish;
    pid_t main_thread;
    bool is_over;
    uint64_t hardware_due_ticks; /* TICKS_NEVER once opening them has been tried */
    struct reading last;
    struct loaded_libraries libraries;
    struct pmu pmu;
} usage;

static void end_hardware(enum segment_hardware reason)
{
    pmu_close(&usage.pmu);
    usage.hardware_due_ticks = TICKS_NEVER;
    SEGMENT_SET(usage.counters->hardware, reason);
}

static struct reading take_reading(uint64_t now)
{
    struct reading reading = {.at_ticks = now,
                              .window_ticks = window_clocks(now).window_ticks,
                              .counts = procfs_counts()};
    if (!pmu_read(&usage.pmu, reading.events))
        end_hardware(SEGMENT_HARDWARE_CLOSED);
    return reading;
}

void process_counters_read(uint64_t now)
{
    if (usage.is_over || now <= usage.last.at_ticks)
        return;
    struct segment_counters *counters = usage.counters;
    const struct reading last = usage.last, *next = &usage.last;
    usage.last = take_reading(now);
    const uint64_t window_ns =
        timebase_ns(saturating_between(last.window_ticks, next->window_ticks));
    if (!deltas_count_in_window(timebase_ns(now - last.at_ticks), window_ns))
        return;
    deltas_add_counts(&counters->counts, &last.counts, &next->counts);
    SEGMENT_ADD(counters->covered_ns, window_ns);
    if (usage.pmu.count == 0)
        return;
    for (size_t i = 0; i < SEGMENT_EVENTS; i++)
        deltas_add_event(&counters->events[i], &last.events[i], &next->events[i]);
    SEGMENT_ADD(counters->hardware_covered_ns, window_ns);
}

static void follow_binding(bool in_window)
{
    struct segment_cpus cpus = {0}, *shown = &usage.counters->cpus;
    if (syscall(SYS_sched_getaffinity, usage.main_thread, sizeof cpus, &cpus) < 0 ||
        memcmp(&cpus, shown, sizeof cpus) == 0)
        return;
    for (size_t i = 0; i < SEGMENT_CPU_WORDS; i++)
        SEGMENT_SET(shown->words[i], cpus.words[i]);
    if (in_window)
        SEGMENT_SET(usage.counters->rebound, 1);
}

/* Just after a reading, since the events start from zero. */
static void follow_hardware(uint64_t now, bool job_counts)
{
    const bool gives_way = usage.wish == HARDWARE_IF_FREE;
    if (gives_way && job_counts && usage.pmu.count > 0)
        end_hardware(SEGMENT_HARDWARE_OTHER_TOOL);
    if (now < usage.hardware_due_ticks)
        return;
    usage.hardware_due_ticks = TICKS_NEVER;
    if (!gives_way || !(job_counts || procfs_parent_is("perf")))
        SEGMENT_SET(usage.counters->hardware, pmu_open(&usage.pmu));
    else if (usage.counters->hardware == SEGMENT_HARDWARE_NOT_YET)
        end_hardware(SEGMENT_HARDWARE_OTHER_TOOL);
}

static void follow_libraries(bool has_ended)
{
    LOADER_LOCK(is_held);
    if (!is_held)
        return;
    if (!usage.counters->bypassed && bypass_remains(has_ended))
        SEGMENT_SET(usage.counters->bypassed, 1);
    usage.libraries = loaded_libraries_read();
    SEGMENT_SET(usage.counters->accelerators,
                usage.counters->accelerators | usage.libraries.accelerators);
}

void process_counters_review(uint64_t now)
{
    const bool has_ended = now >= window_in_force().until_ticks;
    (has_ended && !usage.is_over ? shared_pages_review : shared_pages_update)();
    if (usage.is_over)
        return;
    process_counters_read(now);
    follow_binding(usage.counters->covered_ns > 0);
    follow_libraries(has_ended);
    if (has_ended)
        process_counters_stop();
    else
        follow_hardware(now, usage.libraries.counts_hardware);
}

void process_counters_start(struct segment_counters *counters, enum hardware_wish wish,
                            uint64_t now)
{
    usage.counters = counters;
    usage.wish = wish;
    usage.main_thread = (pid_t)syscall(SYS_gettid);
    counters->hardware = wish == HARDWARE_NEVER ? SEGMENT_HARDWARE_TURNED_OFF : pmu_forecast();
    usage.hardware_due_ticks = wish == HARDWARE_NEVER    ? TICKS_NEVER
                               : wish == HARDWARE_ALWAYS ? now
                                                         : timebase_after(now, HARDWARE_DELAY_NS);
    usage.last = take_reading(now);
    shared_pages_start(counters);
}

void process_counters_stop(void)
{
    usage.is_over = true;
    pmu_close(&usage.pmu);
}
