/* recorder.c - hand out recorders to threads.
 * A recorder is never freed: when its thread ends, the next new thread carries on in it. Threads
 * past the number of blocks share the last one, under the lock. */
#include "client/hook/thread/recorder.h"

#include "client/hook/hotspots/sampler.h"
#include "client/hook/polls/allowances.h"
#include "client/hook/segment/names.h"
#include "client/hook/segment/regions.h"
#include "client/hook/segment/window.h"
#include "client/hook/thread/suspended.h"
#include "client/hook/waits/instants.h"

#include <pthread.h>
#include <sys/mman.h>

enum { SHARED_BLOCK = SEGMENT_THREADS - 1 };

PER_THREAD struct recorder *recorder_current;

static struct {
    pthread_mutex_t lock;
    struct segment *segment; /* NULL unless started */
    struct recorder *newest;
    struct thread_rows shared;
    struct regions_writer regions;
    pthread_key_t thread_end;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int open_next_block(struct segment *segment, struct thread_rows *rows)
{
    if (rows_open(rows, &segment->threads[segment->live.threads_used]) < 0)
        return -1;
    SEGMENT_ADD(segment->live.threads_used, 1);
    return 0;
}

static int open_rows(struct segment *segment, struct recorder *recorder)
{
    recorder->has_block = segment->live.threads_used < SHARED_BLOCK;
    recorder->tracer.thread = recorder->has_block ? segment->live.threads_used : SEGMENT_RINGS;
    if (recorder->has_block)
        return open_next_block(segment, &recorder->rows);
    if (segment->live.threads_used == SHARED_BLOCK && open_next_block(segment, &pool.shared) < 0)
        return -1;
    return rows_open(&recorder->rows, &recorder->spare);
}

struct recorder *recorder_map(void)
{
    struct recorder *recorder = mmap(NULL, sizeof *recorder, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (recorder == MAP_FAILED)
        return NULL;
    madvise(recorder, sizeof *recorder, MADV_NOHUGEPAGE);
    recorder->show_from_ticks = TICKS_NEVER;
    return recorder;
}

static struct recorder *create(struct segment *segment)
{
    struct recorder *recorder = recorder_map();
    if (!recorder)
        return NULL;
    if (!(recorder->statuses = statuses_take(STATUSES_LEAST)) || open_rows(segment, recorder) < 0) {
        statuses_give_back(recorder->statuses);
        munmap(recorder, sizeof *recorder);
        return NULL;
    }
    recorder->activity = &recorder->rows.block->activity;
    progress_view_open(&recorder->progress, !pool.newest);
    recorder->next = pool.newest;
    STORE_RELEASE(pool.newest, recorder);
    return recorder;
}

static struct recorder *take(struct segment *segment)
{
    pthread_mutex_lock(&pool.lock);
    struct recorder *found = NULL;
    for (struct recorder *recorder = pool.newest; recorder; recorder = recorder->next) {
        if (!recorder->taken)
            found = recorder; /* the oldest, since those have blocks */
    }
    if (found || (found = create(segment)))
        found->taken = true;
    pthread_mutex_unlock(&pool.lock);
    return found;
}

void recorder_show_call(struct recorder *recorder, enum function_id function, const void *caller)
{
    union segment_site site = names_locate(caller);
    site.function = (uint16_t)function;
    recorder_show(recorder, site, (union segment_party){0});
}

static struct segment_call_key key_in_progress(const struct recorder *recorder)
{
    return (struct segment_call_key){.site = recorder->activity->call_site,
                                     .communicator = recorder->activity->call_party.communicator};
}

static void count_call(struct recorder *recorder, uint64_t ticks)
{
    if (recorder->frame && !recorder->activity->call_start_ticks) {
        recorder_show(recorder, recorder->site->place, (union segment_party){0});
        recorder->poll_totalled = true;
    }
    SEGMENT_SET(recorder->activity->call_start_ticks, 0);
    rows_count(&recorder->rows, key_in_progress(recorder), recorder->rows.regions,
               (struct segment_totals){.calls = 1, .ticks = ticks});
}

void recorder_trace_shown_call(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                               uint8_t flags)
{
    if (!recorder->tracer.events)
        return;
    struct ring_event event = tracer_event(recorder->activity->call_site, start_ticks, end_ticks);
    event.flags = flags;
    tracer_close_polls(&recorder->tracer, 0, 0);
    tracer_write(&recorder->tracer, event);
}

void recorder_end_call(struct recorder *recorder, uint64_t ticks)
{
    count_call(recorder, ticks);
    recorder_set_frame(recorder, NULL);
}

/* When the thread left the call is unknown, so it counts with no time. With `only`, the recorder
 * may be another thread's, whose next call waits for the lock until the frame is cleared. */
static COLD void suspend_call(struct recorder *recorder, const struct stack_frame *only)
{
    pthread_mutex_lock(&pool.lock);
    if (recorder->frame && (!only || recorder->frame == only)) {
        STORE_RELAXED(nesting_is_in_doubt, true);
        suspended_add(recorder);
        count_call(recorder, 0);
        recorder_break_polls(recorder, 0);
        STORE_RELEASE(recorder->frame, NULL);
    }
    pthread_mutex_unlock(&pool.lock);
}

void recorder_give_back(void *context)
{
    struct recorder *recorder = context;
    recorder_current = NULL;
    if (!recorder_started())
        return;
    suspend_call(recorder, NULL);
    recorder_break_polls(recorder, 0);
    recorder->gaps = (struct gap_watch){0};
    recorder_flush(recorder);
    pthread_mutex_lock(&pool.lock);
    recorder->taken = false;
    pthread_mutex_unlock(&pool.lock);
}

struct recorder *recorder_start(struct segment *segment)
{
    pool.regions.marks = &segment->marks;
    names_open(&segment->labels);
    channels_open(segment);
    progress_open(segment);
    if (pthread_key_create(&pool.thread_end, recorder_give_back) != 0 ||
        !(recorder_current = take(segment)))
        return NULL;
    recorder_current->is_first = true;
    STORE_RELEASE(pool.segment, segment);
    return recorder_current;
}

struct recorder *recorder_newest(void)
{
    return LOAD_ACQUIRE(pool.newest);
}

void recorder_stop(void)
{
    STORE_RELEASE(pool.segment, NULL);
    recorder_current = NULL;
}

bool recorder_started(void)
{
    return LOAD_ACQUIRE(pool.segment);
}

static COLD struct recorder *adopt_thread(struct segment *segment)
{
    KEEP_ERRNO;
    STORE_RELAXED(nesting_is_in_doubt, true);
    struct recorder *recorder = take(segment);
    /* Should this fail, the recorder is merely not reused. */
    if (recorder)
        pthread_setspecific(pool.thread_end, recorder);
    if (recorder && sampler)
        sampler_adopt_thread(recorder);
    return recorder_current = recorder;
}

static struct recorder *own_recorder(void)
{
    struct segment *segment = LOAD_ACQUIRE(pool.segment);
    return recorder_current || !segment ? recorder_current : adopt_thread(segment);
}

struct recorder *recorder_admit(const struct stack_frame *frame, enum function_id function)
{
    struct recorder *recorder = own_recorder();
    if (!recorder || nesting_holds(recorder, frame, function))
        return NULL;
    if (LOAD_ACQUIRE(recorder->frame))
        suspend_call(recorder, NULL);
    return recorder;
}

/* From now on calls overlap as those of threads do, and return in an order that no peer knows. */
static void allow_for_overlap(void)
{
    if (__atomic_exchange_n(&suspensions.has_resumed, true, __ATOMIC_RELAXED))
        return;
    if (!library.concurrent)
        library.concurrent = true;
    channels_invalidate_forever();
    instants_stop();
}

struct recorder *recorder_resume(struct recorder *begun_in, const struct stack_frame *frame,
                                 struct resumption *resumption)
{
    struct recorder *recorder = recorder_started() ? own_recorder() : NULL;
    if (!recorder)
        return NULL;
    suspend_call(begun_in, frame);
    suspend_call(recorder, NULL);
    recorder_break_polls(recorder, 0);
    allow_for_overlap();
    return suspended_take(frame, recorder, resumption) ? recorder : NULL;
}

static struct thread_rows *counted_rows(struct recorder *recorder)
{
    return recorder->outside ? &recorder->set_aside : &recorder->rows;
}

static void swap_rows(struct recorder *recorder)
{
    /* Private memory: if the kernel cannot back it now, it does so at the first touch. */
    if (!recorder->set_aside.block)
        rows_open(&recorder->set_aside, &recorder->unread);
    const struct thread_rows rows = recorder->rows;
    recorder->rows = recorder->set_aside;
    recorder->set_aside = rows;
    recorder->outside = !recorder->outside;
}

void recorder_count(struct recorder *recorder, bool inside, uint32_t regions)
{
    const bool swaps = inside == recorder->outside;
    if (!swaps && (!inside || regions == recorder->rows.regions))
        return;
    recorder_break_polls(recorder, 0);
    if (swaps)
        swap_rows(recorder);
    counted_rows(recorder)->regions = regions;
    sites_forget_rows(&recorder->sites);
    for (size_t i = 0; i < 1 << RECORDER_PEER_BITS; i++)
        STORE_RELAXED(recorder->peer_cache[0][i].comm, 0);
}

/* For a moment outside the window. 0 if nothing has been counted yet. */
static uint64_t counted_until(const struct segment_window *window, uint64_t ticks)
{
    if (ticks < window->from_ticks)
        return 0;
    return window_is_paused() ? pool.regions.marks->paused_at_ticks : window->until_ticks;
}

/* Under the lock, as is all that reads or changes the marks here. */
static void follow_marks(struct recorder *recorder, const struct segment_window *window,
                         uint64_t ticks)
{
    const struct segment_marks *marks = pool.regions.marks;
    recorder->followed_ticks = marks->changed_ticks;
    const bool inside = segment_window_holds(window, ticks) && !window_is_paused();
    const uint64_t edge_ticks =
        inside ? max_u64(window->from_ticks, marks->changed_ticks) : counted_until(window, ticks);
    const uint64_t call_ticks = recorder->frame ? recorder->activity->call_start_ticks : 0;
    recorder_count(recorder, inside, marks->open_regions);
    tracer_follow(&recorder->tracer, inside, edge_ticks);
    if (recorder->is_first)
        instants_follow(inside,
                        inside || !call_ticks ? edge_ticks : min_u64(edge_ticks, call_ticks));
    if (recorder->is_first && instants.due_ticks < LOAD_RELAXED(recorder->due_ticks))
        STORE_RELAXED(recorder->due_ticks, instants.due_ticks);
}

/* A call's time inside the window, in a stretch in which the marks did not change. */
static uint64_t ticks_inside(const struct segment_window *window, uint64_t start_ticks,
                             uint64_t since_ticks, uint64_t until_ticks)
{
    const uint64_t from = max_u64(start_ticks, since_ticks);
    return window_is_paused() ? 0 : segment_window_overlap(window, from, until_ticks);
}

static void count_time(struct recorder *recorder, uint32_t regions, uint64_t until_ticks,
                       uint64_t ticks)
{
    if (!ticks)
        return;
    struct thread_rows *rows = counted_rows(recorder);
    const struct segment_call_key key = key_in_progress(recorder);
    SEGMENT_SET(recorder->activity->call_start_ticks, 0);
    rows_note_call(rows, rows_call_row(rows, key, regions), until_ticks, ticks);
    rows_count(rows, key, regions, (struct segment_totals){.ticks = ticks});
}

COLD uint64_t recorder_cross_edges(struct recorder *recorder, uint64_t start_ticks,
                                   uint64_t end_ticks)
{
    const struct segment_marks *marks = pool.regions.marks;
    const struct segment_activity *activity = recorder->activity;
    if (sampler)
        sampler_note_call(recorder, start_ticks, end_ticks);
    tracer_review(&recorder->tracer, start_ticks, end_ticks);
    pthread_mutex_lock(&pool.lock);
    const struct segment_window window = window_in_force();
    const uint64_t inside_ticks =
        ticks_inside(&window, start_ticks, marks->changed_ticks, end_ticks);
    if (inside_ticks && end_ticks >= window.until_ticks)
        recorder_trace_shown_call(recorder, start_ticks, window.until_ticks, TRACE_UNFINISHED);
    follow_marks(recorder, &window, end_ticks);
    if (activity->carried_start_ticks == start_ticks) {
        /* The mark may have come a moment after the call's end. */
        const uint64_t most = end_ticks - start_ticks - inside_ticks;
        count_time(recorder, activity->carried_regions, marks->changed_ticks,
                   min_u64(activity->carried_ticks, most));
    }
    if (recorder->outside)
        count_time(recorder, marks->open_regions, min_u64(end_ticks, window.until_ticks),
                   inside_ticks);
    pthread_mutex_unlock(&pool.lock);
    return end_ticks - inside_ticks;
}

/* Before a mark: sets aside the time that a call in progress has had since the mark before. */
static void carry_call(struct segment_activity *activity, const struct segment_window *window,
                       uint64_t since_ticks, uint64_t now)
{
    const uint64_t start = LOAD_ACQUIRE(activity->call_start_ticks);
    const uint64_t ticks = start ? ticks_inside(window, start, since_ticks, now) : 0;
    if (!ticks)
        return;
    if (activity->carried_start_ticks != start) {
        SEGMENT_SET(activity->carried_ticks, 0);
        SEGMENT_SET(activity->carried_regions, UINT32_MAX);
        SEGMENT_SET(activity->carried_start_ticks, start);
    }
    SEGMENT_SET(activity->carried_regions,
                activity->carried_regions & pool.regions.marks->open_regions);
    SEGMENT_ADD(activity->carried_ticks, ticks);
}

static void apply_mark(struct mark mark, const struct segment_clocks *clocks, uint64_t now)
{
    struct segment_marks *marks = pool.regions.marks;
    const uint64_t since_ticks = marks->changed_ticks;
    if (!clocks->paused)
        rows_note_stretch(&marks->long_stretches,
                          (struct segment_stretch){since_ticks, now, marks->open_regions});
    SEGMENT_SET(marks->changed_ticks, now);
    /* With recorder_set_due: either it sees the change, or its time is overwritten below. */
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (struct recorder *recorder = pool.newest; recorder; recorder = recorder->next) {
        carry_call(recorder->activity, &clocks->window, since_ticks, now);
        if (recorder != recorder_current || recorder->frame)
            STORE_RELAXED(recorder->due_ticks, 0);
    }
    if (sampler && mark.kind == MARK_RESUME && window_is_paused())
        sampler_note_pause(marks->paused_at_ticks, now);
    if (mark.kind == MARK_OPEN)
        regions_open(&pool.regions, mark.region, clocks,
                     !clocks->paused && segment_window_holds(&clocks->window, now));
    else if (mark.kind == MARK_CLOSE)
        regions_close(&pool.regions, mark.region, clocks);
    else
        window_pause(now, mark.kind == MARK_PAUSE);
    if (recorder_current)
        follow_marks(recorder_current, &clocks->window, now);
}

uint64_t recorder_mark(struct mark mark)
{
    pthread_mutex_lock(&pool.lock);
    /* Marks keep their order, even if the counters of two cores disagree a little. */
    const uint64_t read = timebase_now(), last = pool.regions.marks->changed_ticks;
    const uint64_t now = read > last ? read : last + 1;
    const struct segment_clocks clocks = window_clocks(now);
    if (now < clocks.window.until_ticks)
        apply_mark(mark, &clocks, now);
    pthread_mutex_unlock(&pool.lock);
    return now;
}

void recorder_set_due(struct recorder *recorder, uint64_t due_ticks)
{
    __atomic_store_n(&recorder->due_ticks, due_ticks, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&pool.regions.marks->changed_ticks, __ATOMIC_SEQ_CST) !=
        recorder->followed_ticks)
        STORE_RELAXED(recorder->due_ticks, 0);
}

static void count_untimed(struct recorder *recorder)
{
    const uint32_t untimed = polls_untimed(&recorder->polls);
    if (untimed && !recorder->outside) {
        SEGMENT_ADD(recorder->costs.untimed_polls, untimed);
        SEGMENT_ADD(recorder->rows.block->activity.totals.calls, untimed - recorder->poll_totalled);
        if (recorder->tracer.events)
            tracer_add_untimed_polls(&recorder->tracer, untimed - recorder->poll_totalled);
    }
    recorder->poll_totalled = false;
}

struct thread_costs recorder_costs(void)
{
    struct thread_costs sum = {0};
    for (const struct recorder *recorder = recorder_newest(); recorder; recorder = recorder->next) {
        sum.untimed_polls += LOAD_RELAXED(recorder->costs.untimed_polls);
        sum.measured_ticks += LOAD_RELAXED(recorder->costs.measured_ticks);
    }
    return sum;
}

uint64_t recorder_settle_poll(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                              bool failed, int requests)
{
    count_untimed(recorder);
    struct polls *polls = &recorder->polls;
    struct poll_streak *streak = &polls->streak;
    uint64_t ticks = 0, lost = 0;
    if ((failed || polls->unbroken) &&
        gaps_are_due(&recorder->gaps, polls, start_ticks, end_ticks)) {
        const struct segment *segment = LOAD_RELAXED(pool.segment);
        const bool has_gpu = segment && LOAD_RELAXED(segment->counters.accelerators);
        const struct gap_causes causes =
            gaps_read(&recorder->gaps, polls, recorder->is_first && !has_gpu);
        if (end_ticks < LOAD_RELAXED(recorder->due_ticks) && !recorder->outside)
            SEGMENT_ADD(recorder->costs.measured_ticks, timebase_now() - end_ticks);
        if (causes.slept_ticks)
            ticks = polls_note_sleep(polls, start_ticks, causes.slept_ticks, causes.waking_ticks);
        SEGMENT_SET(recorder->activity->spin_sleep_ticks, ticks);
        lost = causes.lost_ticks;
        streak->excluded_ticks += streak->spinning ? lost : 0;
        streak->clock_ticks += causes.calling_ticks;
    }
    const uint64_t count = polls_untimed(polls) + 1;
    streak->clock_ticks += count * timebase.clock_ticks;
    streak->excluded_ticks +=
        timebase_cycles(count * allowances_poll_cycles(recorder->site->place, (unsigned)requests));
    ticks += polls_settle(polls, start_ticks, end_ticks, failed, lost);
    SEGMENT_SET(recorder->activity->spin_seen_ticks, end_ticks);
    SEGMENT_SET(recorder->activity->spin_start_ticks, streak->spinning ? streak->began_ticks : 0);
    return ticks;
}

void recorder_break_polls(struct recorder *recorder, uint64_t ticks)
{
    count_untimed(recorder);
    if (recorder->tracer.events)
        tracer_close_polls(&recorder->tracer, 0, 0);
    polls_break(&recorder->polls, ticks);
    SEGMENT_SET(recorder->activity->spin_start_ticks, 0);
}

void recorder_flush(struct recorder *recorder)
{
    if (recorder->has_block)
        return;
    pthread_mutex_lock(&pool.lock);
    rows_move(&pool.shared, counted_rows(recorder));
    pthread_mutex_unlock(&pool.lock);
}

void recorder_forget_peers(mpi_word comm)
{
    for (struct recorder *recorder = recorder_newest(); recorder; recorder = recorder->next) {
        for (size_t i = 0; i < 2 << RECORDER_PEER_BITS; i++) {
            mpi_word *key = &recorder->peer_cache[i % 2][i / 2].comm;
            if (LOAD_RELAXED(*key) == comm)
                STORE_RELAXED(*key, 0);
        }
    }
}
