/* rank.c - on any failure the rank goes uncollected, and the program runs as it would without us.
 * A missing agent is no failure: we count all the same, and offer the segment again later. */
#include "client/hook/rank.h"

#include "client/hook/base/procfs.h"
#include "client/hook/base/settings.h"
#include "client/hook/counters/blocked_time.h"
#include "client/hook/counters/process.h"
#include "client/hook/hotspots/sampler.h"
#include "client/hook/hotspots/stacks.h"
#include "client/hook/mpi/library.h"
#include "client/hook/mpi/network_settings.h"
#include "client/hook/openmp.h"
#include "client/hook/paths/paths.h"
#include "client/hook/segment/memory_file.h"
#include "client/hook/segment/names.h"
#include "client/hook/segment/offer.h"
#include "client/hook/segment/window.h"
#include "client/hook/thread/requests.h"
#include "client/hook/waits/instants.h"
#include "client/hook/waits/shown_call.h"
#include "client/launch/launch.h"
#include "client/launch/placement.h"
#include "client/launch/program_name.h"

#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PUBLISH_MS = 1000, CPU_READING_MS = 10 };

enum rank_state { UNINITIALISED, INITIALISING, COLLECTING, FINALISING, PASSING_THROUGH };

static struct {
    enum rank_state state;
    struct hook_settings settings;
    char network_settings[SEGMENT_NETWORK_BYTES];
    struct launch launch;
    struct memory_file file;
    struct offer_sender sender;
    struct recorder *first_recorder;
    const void *init_caller;
    uint64_t call_start_ticks; /* of MPI_Init, then of MPI_Finalize */
    uint64_t capped_due_ns;    /* on the coarse clock; 0 until a cap has ended the counting */
    uint64_t cpu_due_ticks;    /* before this, a pause or its end is not worth a system call */
    struct call_costs costs;
    uint64_t periodic_ticks; /* spent in rank_do_periodic_work inside the window. Atomic. */

    pthread_mutex_t lock; /* of the status and the sender */
    struct segment_status status;
} rank = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool advance(enum rank_state from, enum rank_state to)
{
    return __atomic_compare_exchange_n(&rank.state, &from, to, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE);
}

static void read_cpu(uint64_t now)
{
    const struct segment_clocks clocks = window_clocks(now);
    segment_cpu_advance(&rank.status.cpu, &clocks.window, now, clocks.paused_ticks,
                        clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

static void show_status(void)
{
    struct segment_live *live = &rank.file.segment->live;
    /* The status slot may be the one that a reader of the generation before last is copying. */
    __atomic_thread_fence(__ATOMIC_RELEASE);
    live->status[(live->generation + 1) % 2] = rank.status;
    SEGMENT_ADD(live->generation, 1);
}

/* What the hook has cost all threads inside the window. 0 if unknown. Locks and claims double the
 * work on requests. */
static uint64_t overhead_ticks(const struct segment *segment)
{
    if (!rank.costs.timed_ticks)
        return 0;
    const struct thread_costs own = recorder_costs();
    const uint32_t threads = LOAD_ACQUIRE(segment->live.threads_used);
    uint64_t calls = 0, cycles = 0;
    for (uint32_t i = 0; i < threads; i++) {
        calls += LOAD_RELAXED(segment->threads[i].activity.totals.calls);
        cycles += LOAD_RELAXED(segment->threads[i].activity.request_cycles);
    }
    const uint64_t timed = saturating_between(own.untimed_polls, calls);
    return scale_amount(timed, rank.costs.timed_ticks, RANK_COSTED_CALLS) +
           scale_amount(own.untimed_polls, rank.costs.untimed_ticks, RANK_COSTED_CALLS) +
           scale_amount(cycles, timebase.cycles_ticks * (library.concurrent ? 2 : 1),
                        TIMEBASE_CYCLES) +
           own.measured_ticks + LOAD_RELAXED(rank.periodic_ticks) + paths_spent_ticks();
}

static void publish(enum segment_phase phase, uint64_t now)
{
    struct segment_status *status = &rank.status;
    uint64_t peak_rss_bytes = procfs_peak_rss_bytes();
    if (peak_rss_bytes > status->peak_rss_bytes)
        status->peak_rss_bytes = peak_rss_bytes;
    if (phase != SEGMENT_FINALIZED)
        read_cpu(now);
    process_counters_review(now);
    status->window = window_planned();
    status->overhead_ticks = overhead_ticks(rank.file.segment);
    status->phase = phase;
    status->missed_requests = requests_missed();
    status->published_ticks = now;
    show_status();
}

static uint64_t new_instance(void)
{
    uint64_t instance;
    if (syscall(SYS_getrandom, &instance, sizeof instance, GRND_NONBLOCK) != sizeof instance)
        instance = clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
    return instance;
}

static void identify(struct segment_identity *identity)
{
    library_describe(identity);
    procfs_executable(identity->executable, sizeof identity->executable);
    program_name_script(identity->executable, sizeof identity->executable);
    identity->instance = new_instance();
    identity->ticks_source = timebase.source;
    identity->process_start_ticks = timebase.process_start_ticks;

    if (identity->world_size == 1)
        launch_make_single(&rank.launch, identity->instance);
    identity->launch = rank.launch.key;
    identity->launch_guessed = rank.launch.guessed;
    identity->invocation = rank.launch.invocation;
    identity->restart = rank.launch.restart;
    memcpy(identity->job, rank.launch.job, sizeof identity->job);
    identity->batch = rank.launch.batch;

    struct caps_policy policy = offer_read_policy(rank.settings.socket);
    identity->trace = (uint32_t)rank.settings.trace;
    identity->asked = rank.settings.caps;
    identity->caps = caps_in_force(&identity->asked, &policy);
    memcpy(identity->network_settings, rank.network_settings, sizeof identity->network_settings);
    memcpy(identity->name, rank.settings.name, sizeof identity->name);
    memcpy(identity->label, rank.settings.label, sizeof identity->label);
    settings_check_hotspots(&rank.settings, identity->world_size);
    identity->ranks_chosen = settings_count_ranks(&rank.settings, identity->world_size);
    memcpy(identity->rank_list, rank.settings.rank_list, sizeof identity->rank_list);
    memcpy(identity->ignored_settings, rank.settings.ignored, sizeof identity->ignored_settings);
}

/* A child is no rank: it must neither write to the segment nor keep it alive. */
static void leave_child(void)
{
    KEEP_THREAD_STATE;
    rank.state = PASSING_THROUGH;
    rank.capped_due_ns = 0;
    recorder_stop();
    process_counters_stop();
    sampler = NULL; /* the kernel does not copy its ring */
    memory_file_disown(&rank.file);
}

/* The next thread to make its first call takes over as the main one. */
static void end_main_thread(void *recorder)
{
    if (recorder != recorder_current || !recorder_started())
        return;
    blocked_time_leave(recorder);
    recorder_give_back(recorder);
}

static int start_collecting(enum function_id function, struct call_costs costs)
{
    if (memory_file_create(&rank.file) < 0)
        return -1;
    struct segment *segment = rank.file.segment;
    rank.costs = costs;
    identify(&segment->identity);
    /* Before the window, since the first sampler on a node can take many milliseconds. */
    if (settings_sample_rank(&rank.settings, segment->identity.world_rank))
        sampler_start(segment);
    /* Likewise, since backing a ring takes a few. */
    struct tracer tracer = {0};
    tracer_open(&rank.file);
    if (settings_choose_rank(&rank.settings, segment->identity.world_rank))
        tracer_review(&tracer, 0, 0);
    rank.status.cpu.process_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t now = rank.status.cpu.read_ticks = segment->identity.init_end_ticks = timebase_now();
    window_plan(segment, rank.settings.start_paused);
    if (!settings_choose_rank(&rank.settings, segment->identity.world_rank) ||
        pthread_atfork(NULL, NULL, leave_child) != 0 ||
        !(rank.first_recorder = recorder_start(segment))) {
        if (sampler)
            sampler_abandon();
        memory_file_disown(&rank.file);
        return -1;
    }

    /* A session's calls are MPI time, but this one came before the window. */
    recorder_show_call(rank.first_recorder, function, rank.init_caller);
    recorder_end_call(rank.first_recorder, function_class(function) == CLASS_LIFECYCLE
                                               ? now - rank.call_start_ticks
                                               : 0);
    rank.first_recorder->tracer = tracer;
    tracer_follow(&rank.first_recorder->tracer, true, now);
    recorder_trace_shown_call(
        rank.first_recorder,
        function_class(function) == CLASS_LIFECYCLE ? rank.call_start_ticks : now, now, 0);
    if (paths_open(&segment->paths))
        shown_call_open(&segment->paths.standstill.call, rank.first_recorder,
                        rank.settings.trace != SEGMENT_TRACE_LAST);
    instants_open(segment, placement_is_on_one_node(segment->identity.world_size));
    if (window_is_paused() || window_planned().from_ticks > now)
        tracer_follow(&rank.first_recorder->tracer, false, now);
    else
        instants_follow(true, now);
    blocked_time_start(&segment->counters.main_thread, rank.first_recorder);
    process_counters_start(&segment->counters, rank.settings.hardware, now);
    publish(SEGMENT_RUNNING, now);
    openmp_share(segment);
    rank.sender = (struct offer_sender){.socket = rank.settings.socket, .file = &rank.file};
    if (sampler)
        sampler_offer(&rank.sender, now);
    else
        offer_send(&rank.sender, now);
    /* The sampler's ring is bound to this thread. */
    pthread_key_t main_thread_end;
    if (!sampler && pthread_key_create(&main_thread_end, end_main_thread) == 0)
        pthread_setspecific(main_thread_end, rank.first_recorder);
    blocked_time_intercept(rank.first_recorder);
    return 0;
}

bool rank_before_init(const void *caller)
{
    KEEP_THREAD_STATE;
    if (!advance(UNINITIALISED, INITIALISING))
        return false;
    settings_read(&rank.settings, environ);
    if (rank.settings.disabled) {
        advance(INITIALISING, PASSING_THROUGH);
        return false;
    }
    network_settings(rank.network_settings, sizeof rank.network_settings);
    launch_identify(&rank.launch);
    launch_ask_world(&rank.launch);
    timebase_choose();
    rank.init_caller = caller;
    rank.call_start_ticks = timebase_now();
    return true;
}

bool rank_asks_for_trace(void)
{
    return rank.settings.trace != SEGMENT_TRACE_NONE;
}

void rank_after_init(enum function_id function, const struct call_costs *costs)
{
    KEEP_THREAD_STATE;
    /* If that was a stand-in, or none, a real MPI may yet be loaded. */
    bool collecting = costs && start_collecting(function, *costs) == 0;
    advance(INITIALISING, collecting ? COLLECTING : UNINITIALISED);
}

/* MPI_Finalize is traced even after a cap or in a pause, which the thread may not have noticed. */
static void trace_to_finalize(struct tracer *tracer, uint64_t now)
{
    const struct segment_window window = window_in_force();
    tracer_review(tracer, now, now);
    if (now >= window.until_ticks)
        tracer_follow(tracer, false, window.until_ticks);
    tracer_follow(tracer, true, now);
}

bool rank_before_finalize(const void *caller)
{
    KEEP_THREAD_STATE;
    if (!advance(COLLECTING, FINALISING))
        return false;
    struct recorder *recorder = rank.first_recorder;
    uint64_t now = rank.call_start_ticks = timebase_now();
    struct segment_activity *activity = recorder->activity;
    const bool is_main_thread = recorder == recorder_current;
    if (blocked_time_intercepts(recorder))
        recorder_set_frame(recorder, NULL);
    /* From an error handler, we are inside a call that will never return. */
    if (is_main_thread && recorder->frame && !recorder_admit(OUR_FRAME, FUNCTION_Finalize)) {
        const uint64_t start = activity->call_start_ticks; /* 0 in an untimed poll */
        uint64_t from = recorder_cross_edges(recorder, start ? start : now, now);
        recorder_end_call(recorder, now - from);
        recorder_trace_shown_call(recorder, from, now, TRACE_UNFINISHED);
    }
    if (is_main_thread)
        instants_follow(false, min_u64(now, window_in_force().until_ticks));
    if (is_main_thread && sampler)
        stacks_unwind();
    recorder_stop();
    recorder_break_polls(recorder, 0);
    recorder_count(recorder, true, 0);
    trace_to_finalize(&recorder->tracer, now);
    recorder_show_call(recorder, FUNCTION_Finalize, caller);
    openmp_share(rank.file.segment);

    pthread_mutex_lock(&rank.lock);
    window_end(now);
    if (is_main_thread)
        blocked_time_read(recorder);
    publish(SEGMENT_FINALIZING, now);
    pthread_mutex_unlock(&rank.lock);
    SEGMENT_SET(activity->call_start_ticks, now);
    return true;
}

void rank_after_finalize(enum function_id function)
{
    KEEP_THREAD_STATE;
    if (!advance(FINALISING, PASSING_THROUGH))
        return;
    uint64_t now = timebase_now();
    if (function == FUNCTION_NONE)
        SEGMENT_SET(rank.first_recorder->activity->call_start_ticks, 0);
    else
        recorder_end_call(rank.first_recorder, now - rank.call_start_ticks);
    if (function != FUNCTION_NONE)
        recorder_trace_shown_call(rank.first_recorder, rank.call_start_ticks, now, 0);
    pthread_mutex_lock(&rank.lock);
    rank.status.finalize_end_ticks = now;
    publish(SEGMENT_FINALIZED, now);
    offer_send(&rank.sender, now);
    memory_file_close(&rank.file);
    if (sampler)
        sampler_stop();
    pthread_mutex_unlock(&rank.lock);
}

static bool is_collecting(void)
{
    return LOAD_ACQUIRE(rank.state) == COLLECTING;
}

static COLD void publish_and_offer(void)
{
    KEEP_THREAD_STATE;
    if (!is_collecting() || pthread_mutex_trylock(&rank.lock) != 0)
        return;
    const struct segment_status *status = &rank.status;
    if (status->phase == SEGMENT_RUNNING) {
        const struct segment_window window = window_in_force();
        uint64_t now = timebase_now();
        if (now >= status->published_ticks + PUBLISH_MS * timebase.ticks_per_ms ||
            now >= segment_window_next_edge(&window, status->published_ticks)) {
            publish(SEGMENT_RUNNING, now);
            if (sampler && recorder_current == rank.first_recorder && now < window.until_ticks)
                sampler_repeat_offer(&rank.sender, now);
            offer_repeat(&rank.sender, now);
        }
    }
    pthread_mutex_unlock(&rank.lock);
}

static void postpone_capped_due(void)
{
    STORE_RELAXED(rank.capped_due_ns,
                  clock_ns(CLOCK_MONOTONIC_COARSE) + SEGMENT_CHECK_MS * NS_PER_MS);
}

struct recorder *rank_admit(const struct stack_frame *frame, enum function_id function)
{
    struct recorder *recorder = recorder_current;
    if (recorder && blocked_time_intercepts(recorder))
        blocked_time_before_call(recorder, function);
    uint64_t due_ns = LOAD_RELAXED(rank.capped_due_ns);
    if (due_ns && UNLIKELY(clock_ns(CLOCK_MONOTONIC_COARSE) >= due_ns)) {
        postpone_capped_due();
        publish_and_offer();
    }
    return recorder_admit(frame, function);
}

void rank_note_abort(const void *caller)
{
    const enum rank_state state = LOAD_ACQUIRE(rank.state);
    if (state != COLLECTING && state != FINALISING)
        return;
    uint64_t *shown = &rank.file.segment->live.abort_site.word;
    /* A tool or a binding passes the call on, and the first site is the program's. */
    if (caller && LOAD_RELAXED(*shown))
        return;
    union segment_site site = {0};
    if (caller) {
        SEGMENT_SET(rank.file.segment->live.abort_ticks, timebase_now());
        site = names_locate(caller);
        site.function = FUNCTION_Abort;
    }
    SEGMENT_SET(*shown, site.word);
}

static COLD void publish_cpu(uint64_t now)
{
    KEEP_ERRNO;
    STORE_RELAXED(rank.cpu_due_ticks, now + CPU_READING_MS * timebase.ticks_per_ms);
    if (pthread_mutex_trylock(&rank.lock) != 0)
        return;
    if (rank.status.phase == SEGMENT_RUNNING) {
        read_cpu(now);
        show_status();
    }
    pthread_mutex_unlock(&rank.lock);
}

/* So that little is lost to stretches that span the edge of a pause. */
static COLD void read_counters(uint64_t now)
{
    KEEP_THREAD_STATE;
    const struct recorder *recorder = recorder_current;
    if (recorder == rank.first_recorder && (!recorder->frame || blocked_time_intercepts(recorder)))
        blocked_time_read(recorder);
    if (pthread_mutex_trylock(&rank.lock) == 0) {
        process_counters_read(now);
        pthread_mutex_unlock(&rank.lock);
    }
    blocked_time_charge(now);
}

void rank_mark(struct mark mark)
{
    const bool toggles = mark.kind == MARK_PAUSE || mark.kind == MARK_RESUME;
    if (!is_collecting() || !recorder_started() ||
        (toggles && window_is_paused() == (mark.kind == MARK_PAUSE)))
        return;
    const uint64_t now = recorder_mark(mark);
    if (toggles && now >= LOAD_RELAXED(rank.cpu_due_ticks))
        publish_cpu(now);
    if (toggles && blocked_time_can_afford(now))
        read_counters(now);
}

COLD void rank_do_periodic_work(struct recorder *recorder, uint64_t end_ticks)
{
    if (!is_collecting())
        return;
    recorder_flush(recorder);
    if (recorder->has_block)
        sites_follow_unloads(&recorder->sites);
    const struct segment_window window = window_in_force();
    uint64_t edge = segment_window_next_edge(&window, end_ticks);
    polls_approach(&recorder->polls, end_ticks, edge);
    uint64_t next_look = end_ticks + SEGMENT_CHECK_MS * timebase.ticks_per_ms;
    if (sampler && recorder->is_first)
        stacks_unwind();
    if (sampler)
        next_look = sampler_due(recorder, end_ticks);
    next_look = min_u64(next_look, tracer_due(&recorder->tracer, end_ticks));
    if (recorder->is_first)
        next_look = min_u64(next_look, instants.due_ticks);
    recorder_set_due(recorder, !recorder->has_block ? 0 : min_u64(edge, next_look));
    if (end_ticks >= window.until_ticks) {
        recorder_stop();
        postpone_capped_due();
        if (sampler)
            sampler_stop();
    }
    publish_and_offer();
    if (recorder == rank.first_recorder)
        blocked_time_after_call(recorder, end_ticks);
    if (!recorder->outside)
        __atomic_fetch_add(&rank.periodic_ticks, timebase_now() - end_ticks, __ATOMIC_RELAXED);
}
