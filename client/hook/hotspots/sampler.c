/* sampler.c - tells the agent which samples fell inside MPI, with no step on a call's usual path.
 *
 * The main thread's samples are at least a period apart. So its recorder is due just before the
 * next can come, and then stays due until the head of the ring moves. The call that ends then goes
 * in the log. Of other threads, and where the hook could not map the ring, only long calls do. We
 * keep no descriptor: the agent's mappings keep the samplers alive, and they go with it. The ranks
 * of a node take turns to send many samplers (segment/offer.h). One whose turn does not come sends
 * its main thread's alone, and new ones for all threads when it does. */
#include "client/hook/hotspots/sampler.h"

#include "client/hook/base/heap.h"
#include "client/hook/base/procfs.h"
#include "client/hook/hotspots/perf_events.h"
#include "client/hook/hotspots/stacks.h"
#include "client/hook/segment/rows.h"
#include "client/preload/elf.h"
#include "client/preload/loader_lock.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LONG_CALL_NS = 100000,
    LATE_TIMER_NS = 100000,   /* after a sample that came late, the next is that much nearer */
    LEAST_INTERRUPT_NS = 500, /* a call with a sample in it takes longer than this */
    FULL_RING_SLACK_BYTES = 1024,
    LOCKED_MEMORY_SHARE = 100,
    STALE_MS = 2 * SEGMENT_RENEW_S * 1000,
    FIRST_DELAY_MS = 2000,
    DOUBLINGS = 5,
    RESERVATION_WAIT_MS = 1000,
};

struct sampler {
    struct segment *segment;
    struct perf_events events; /* from their opening to their offer */
    int reservation;           /* for that offer, or -1 */
    size_t postponed;          /* how many there were, if only the first was offered */
    uint64_t offered_ticks;
    unsigned unanswered;
    bool backed[SAMPLING_LOGS];

    /* For the main thread alone. */
    struct perf_event_mmap_page *ring; /* or NULL */
    uint64_t seen_head;
    uint64_t next_sample_ticks; /* at the earliest */
};

struct sampler *sampler;

static uint32_t this_thread(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

static size_t data_bytes(void)
{
    return sampling_ring_data_bytes(SAMPLING_MAIN_RING_BYTES);
}

static size_t ring_bytes(void)
{
    return (size_t)getpagesize() + data_bytes();
}

static void unmap_ring(void)
{
    if (sampler->ring)
        munmap(sampler->ring, ring_bytes());
    sampler->ring = NULL;
}

/* Past the user's allowance for such rings, the kernel charges RLIMIT_MEMLOCK, which the program's
 * network may need. We take a hundredth of that at most. */
static void map_ring(int descriptor)
{
    const uint64_t pinned = procfs_pinned_kibibytes();
    void *ring = mmap(NULL, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    sampler->ring = ring == MAP_FAILED ? NULL : ring;
    sampler->seen_head = sampler->next_sample_ticks = 0;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur / LOCKED_MEMORY_SHARE < ring_bytes() && procfs_pinned_kibibytes() != pinned)
        unmap_ring();
}

/* By the name that the kernel would give it. */
static void name_file(const struct dl_phdr_info *loaded, char path[SAMPLING_PATH_BYTES])
{
    char real[PATH_MAX];
    const char *name = loaded->dlpi_name;
    if (!*name)
        procfs_executable(path, SAMPLING_PATH_BYTES);
    else if (!strchr(name, '/') || !realpath(name, real) ||
             snprintf(path, SAMPLING_PATH_BYTES, "%s", real) >= SAMPLING_PATH_BYTES)
        snprintf(path, SAMPLING_PATH_BYTES, "%s", name);
}

static int list_mappings(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    struct segment_sampling *sampling = context;
    uint32_t *count = &sampling->head.mapping_count;
    for (unsigned i = 0; i < loaded->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &loaded->dlpi_phdr[i];
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_X))
            continue;
        struct segment_mapping *row = &sampling->mappings[*count];
        if (*count == SAMPLING_MAPPINGS || !rows_populate(row, sizeof *row))
            return 1;
        *row = (struct segment_mapping){.start = loaded->dlpi_addr + part->p_vaddr,
                                        .bytes = part->p_memsz,
                                        .file_offset = part->p_offset};
        name_file(loaded, row->path);
        row->build_id_bytes = (uint32_t)elf_build_id(loaded, row->build_id, sizeof row->build_id);
        SEGMENT_ADD(*count, 1);
    }
    return 0;
}

/* The samplers report what is mapped from now on, so the list comes after them. */
static void open_events(void)
{
    struct segment *segment = sampler->segment;
    struct segment_sampling_head *head = &segment->sampling.head;
    unmap_ring();
    SEGMENT_SET(segment->identity.sampling, perf_events_open(&sampler->events, head->main_thread));
    if (!sampler->events.count)
        return;
    map_ring(sampler->events.descriptors[0]);
    if (!sampler->ring)
        SEGMENT_SET(segment->identity.sampling, SAMPLING_NO_VIEW);
    head->opened_ns = sampler->ring ? clock_ns(CLOCK_MONOTONIC) : 0;
    LOADER_LOCK(is_held);
    if (!is_held && head->mapping_count) /* the first list is made in MPI_Init, which may wait */
        return;
    head->mapping_count = 0;
    dl_iterate_phdr(list_mappings, &segment->sampling);
}

static void reserve_or_postpone(unsigned wait_ms)
{
    struct perf_events *events = &sampler->events;
    sampler->postponed = 0;
    if (events->count <= 1 || offer_reserve(events->count, wait_ms, &sampler->reservation))
        return;
    sampler->postponed = events->count;
    perf_events_close(events, 1);
    if (sampler->segment->identity.sampling == SAMPLING_ON)
        SEGMENT_SET(sampler->segment->identity.sampling, SAMPLING_SOME_THREADS);
}

static void close_descriptors(void)
{
    perf_events_close(&sampler->events, 0);
    if (sampler->reservation >= 0)
        close(sampler->reservation);
    sampler->reservation = -1;
}

static void open_log(size_t log, uint32_t thread)
{
    struct segment_sampling *sampling = &sampler->segment->sampling;
    sampler->backed[log] = rows_populate(sampling->logs[log], sizeof sampling->logs[log]);
    SEGMENT_SET(sampling->log_heads[log].thread, thread);
}

void sampler_start(struct segment *segment)
{
    struct segment_sampling *sampling = &segment->sampling;
    segment->identity.sampling = SAMPLING_NO_MEMORY;
    if (!rows_populate(sampling, offsetof(struct segment_sampling, mappings)) ||
        !stacks_open(&segment->stacks) || !(sampler = heap_alloc(sizeof *sampler)))
        return;
    sampler->segment = segment;
    sampler->reservation = -1;
    sampling->head.process = (uint32_t)getpid();
    sampling->head.main_thread = this_thread();
    open_events();
    reserve_or_postpone(RESERVATION_WAIT_MS);
    if (sampler->events.count)
        open_log(0, this_thread());
    else
        sampler_abandon();
}

void sampler_abandon(void)
{
    unmap_ring();
    close_descriptors();
    heap_free(sampler, sizeof *sampler);
    sampler = NULL;
}

void sampler_offer(struct offer_sender *sender, uint64_t now_ticks)
{
    sampler->offered_ticks = now_ticks;
    SEGMENT_SET(sampler->segment->sampling.head.has_stacks, sampler->events.has_stacks);
    if (!offer_send_with(sender, now_ticks, sampler->events.descriptors, sampler->events.count,
                         sampler->reservation))
        unmap_ring();
    close_descriptors();
}

void sampler_repeat_offer(struct offer_sender *sender, uint64_t now_ticks)
{
    const uint64_t renewed = LOAD_RELAXED(sampler->segment->control.sampled_ticks);
    if (renewed && now_ticks < renewed + STALE_MS * timebase.ticks_per_ms) {
        sampler->unanswered = 0;
        if (sampler->postponed && offer_reserve(sampler->postponed, 0, &sampler->reservation)) {
            sampler->postponed = 0;
            open_events();
            sampler_offer(sender, now_ticks);
        }
        return;
    }
    const uint64_t delay_ms = (uint64_t)FIRST_DELAY_MS << sampler->unanswered;
    if (now_ticks < sampler->offered_ticks + delay_ms * timebase.ticks_per_ms)
        return;
    sampler->unanswered += sampler->unanswered < DOUBLINGS;
    open_events();
    reserve_or_postpone(0);
    sampler_offer(sender, now_ticks);
}

static size_t log_of(const struct recorder *recorder)
{
    return (size_t)((const struct segment_thread *)recorder->activity - sampler->segment->threads);
}

COLD void sampler_adopt_thread(const struct recorder *recorder)
{
    if (recorder->has_block)
        open_log(log_of(recorder), this_thread());
}

static uint64_t instant_ns(struct clock_pair now, uint64_t ticks)
{
    const uint64_t ago_ns = ticks < now.ticks ? timebase_ns(now.ticks - ticks) : 0;
    return saturating_between(ago_ns, now.ns);
}

static void write_span(size_t log, uint64_t from_ticks, uint64_t until_ticks)
{
    struct segment_sampling *sampling = &sampler->segment->sampling;
    struct segment_log_head *head = &sampling->log_heads[log];
    if (!sampler->backed[log])
        return;
    const struct clock_pair now = ticks_read_pair(timebase.source);
    sampling->logs[log][head->written % SAMPLING_LOG_ROWS] = (struct segment_span){
        instant_ns(now, from_ticks), instant_ns(now, until_ticks), head->thread};
    SEGMENT_ADD(head->written, 1);
}

/* Whether the kernel has written since the last look. A full ring tells nothing. */
static bool ring_has_news(uint64_t end_ticks)
{
    const uint64_t head = LOAD_ACQUIRE(sampler->ring->data_head);
    if (head == sampler->seen_head) {
        if (head - LOAD_RELAXED(sampler->ring->data_tail) > data_bytes() - FULL_RING_SLACK_BYTES)
            sampler->next_sample_ticks = end_ticks + timebase_ticks(LONG_CALL_NS);
        return false;
    }
    sampler->seen_head = head;
    struct sampling_record last;
    const char *data = (const char *)sampler->ring + getpagesize();
    for (size_t at = 0; at < sizeof last; at += sizeof(uint64_t))
        memcpy((char *)&last + at, data + (head - sizeof last + at) % data_bytes(),
               sizeof(uint64_t));
    const uint64_t age_ns = clock_ns(CLOCK_MONOTONIC) - last.at_ns;
    if (last.type == PERF_RECORD_SAMPLE && last.size == sizeof last &&
        age_ns < SAMPLING_PERIOD_NS - LATE_TIMER_NS)
        sampler->next_sample_ticks =
            end_ticks + timebase_ticks(SAMPLING_PERIOD_NS - LATE_TIMER_NS - age_ns);
    return true;
}

COLD void sampler_note_call(const struct recorder *recorder, uint64_t start_ticks,
                            uint64_t end_ticks)
{
    if (!recorder->has_block)
        return;
    const struct segment_activity *activity = recorder->activity;
    const uint64_t long_ticks = timebase_ticks(LONG_CALL_NS);
    const bool has_view = recorder->is_first && sampler->ring;
    if (has_view ? !ring_has_news(end_ticks)
                 : end_ticks - start_ticks < long_ticks && !activity->spin_start_ticks)
        return;
    if (activity->spin_start_ticks && start_ticks < activity->spin_seen_ticks + long_ticks)
        start_ticks = activity->spin_start_ticks;
    else if (activity->spin_start_ticks)
        write_span(log_of(recorder), activity->spin_start_ticks, activity->spin_seen_ticks);
    write_span(log_of(recorder), start_ticks, end_ticks);
}

COLD uint64_t sampler_due(const struct recorder *recorder, uint64_t end_ticks)
{
    if (!recorder->is_first || !sampler->ring)
        return end_ticks + timebase_ticks(LONG_CALL_NS);
    const uint64_t soonest = end_ticks + timebase_ticks(LEAST_INTERRUPT_NS);
    return max_u64(sampler->next_sample_ticks, soonest);
}

COLD void sampler_note_pause(uint64_t from_ticks, uint64_t until_ticks)
{
    if (!sampler->backed[SAMPLING_PAUSE_LOG])
        open_log(SAMPLING_PAUSE_LOG, 0);
    write_span(SAMPLING_PAUSE_LOG, from_ticks, until_ticks);
}

void sampler_stop(void)
{
    KEEP_ERRNO;
    if (this_thread() == sampler->segment->sampling.head.main_thread)
        unmap_ring();
}
