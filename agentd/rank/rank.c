#include "agentd/rank/rank.h"

#include "agentd/base/schedule.h"
#include "agentd/rank/rank_clock.h"
#include "agentd/rank/stops.h"
#include "agentd/segment/read.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <stdlib.h>

/* Counters on different cores may disagree a little. A time namespace disagrees by more. */
#define CLOCK_SKEW_NS NS_PER_S

/* Readings are never this far apart unless the agent itself was stopped. */
#define UNWATCHED_NS (2 * NS_PER_S * LIMIT_TOTALS_S)

/* A pause this long makes the rank idle, which saves records. That costs one detail, so the pause
 * must outlast the gap between records. */
#define SHORTEST_LASTING_PAUSE_NS (LIMIT_TOTALS_S * NS_PER_S)

/* A call that lasts longer gets a detail of its own. Between the two, twice the rank's longest. */
#define SHORTEST_STALL_NS (LIMIT_TOTALS_S * NS_PER_S)
#define LONGEST_STALL_NS (60 * NS_PER_S)

/* Between reads of the perf rings. That of stacks holds twice as long, and the others 20 times. */
#define RINGS_GAP_NS (220 * NS_PER_MS)

/* Pauses that take this share of the time do not keep the ports from being counted. */
#define SLIGHT_PAUSE_SHARE 0.01

uint64_t rank_instant_ns(const struct rank *rank, uint64_t ticks)
{
    if (rank_ticks_source(rank) != TICKS_CPU)
        return ticks;
    const struct clock_pair anchor = rank->timebase->latest.monotonic;
    return anchor.ns + rank_ns_between(rank, anchor.ticks, ticks) -
           rank_ns_between(rank, ticks, anchor.ticks);
}

static int place_in_time(struct rank *rank, struct error *err)
{
    const struct segment_identity *claimed = &rank->identity.claimed;
    const struct clock_pair now = ticks_read_pair(rank_ticks_source(rank));
    if (rank_ns_between(rank, now.ticks, claimed->init_end_ticks) > CLOCK_SKEW_NS)
        return error_set(err, "its clock is ahead of the agent's");
    rank->init_end_ns =
        saturating_between(rank_ns_between(rank, claimed->init_end_ticks, now.ticks), now.ns);
    rank->startup_ns = rank_ns_between(rank, claimed->process_start_ticks, claimed->init_end_ticks);
    rank->alive_ticks = claimed->init_end_ticks;
    rank->opened_ns = rank->covered_until_ns = rank->init_end_ns;
    rank->next_edge_ns = UINT64_MAX;
    return 0;
}

#define WRITE_CONTROL(rank, field, value)                    \
    control_block_write((rank)->staging_fd, (rank)->control, \
                        offsetof(struct segment_control, field), &(value), sizeof(value))

void rank_stop(struct rank *rank, enum segment_cap cap, uint64_t after_ns)
{
    const uint64_t wanted = rank_ticks_after(rank, rank->identity.claimed.init_end_ticks,
                                             saturating_sum(rank->caps.start_after_ns, after_ns));
    const uint64_t soonest =
        saturating_between(rank_ticks_after(rank, 0, rank->paused_ns),
                           rank_ticks_after(rank, ticks_read(rank_ticks_source(rank)),
                                            SEGMENT_STOP_NOTICE_MS * NS_PER_MS));
    const struct segment_stop stop = {cap, max_u64(wanted, soonest)};
    if (!rank_is_live(rank) || (rank->stop.at_ticks && rank->stop.at_ticks <= stop.at_ticks))
        return;
    rank->stop = stop;
    rank->next_edge_ns = 0; /* the next reading finds it */
    WRITE_CONTROL(rank, stop, stop);
}

void rank_spend(struct rank *rank, uint64_t bytes)
{
    rank->spent_bytes = saturating_sum(rank->spent_bytes, bytes);
    if (rank_is_live(rank))
        WRITE_CONTROL(rank, spent_bytes, rank->spent_bytes);
}

void rank_store_trace(const struct rank *rank)
{
    WRITE_CONTROL(rank, trace, rank->trace);
}

uint64_t rank_ticks_at(const struct rank *rank, uint64_t ns)
{
    if (rank_ticks_source(rank) != TICKS_CPU)
        return ns;
    const struct clock_pair anchor = rank->timebase->latest.monotonic;
    return saturating_between(
        rank_ticks_after(rank, 0, saturating_between(ns, anchor.ns)),
        rank_ticks_after(rank, anchor.ticks, saturating_between(anchor.ns, ns)));
}

/* The hook may have found no policy, or an older one. The start is the hook's alone to choose. */
static void impose_caps(struct rank *rank, const struct caps_policy *policy)
{
    const struct segment_identity *claimed = &rank->identity.claimed;
    rank->caps = caps_in_force(&claimed->asked, policy);
    rank->caps.start_after_ns = claimed->caps.start_after_ns;
    rank->caps.max_time_ns = caps_tighter(rank->caps.max_time_ns, claimed->caps.max_time_ns);
    WRITE_CONTROL(rank, caps, rank->caps);
    if (rank->caps.max_time_ns != claimed->caps.max_time_ns)
        rank_stop(rank, SEGMENT_CAP_TIME, rank->caps.max_time_ns);
    const uint32_t ranks = rank->identity.ranks_expected;
    if (rank->caps.max_bytes)
        rank_stop(rank, SEGMENT_CAP_BYTES,
                  schedule_affordable_ns(rank->caps.max_bytes / ranks, ranks));
}

static void settle_caps(struct rank *rank, const struct caps_policy *policy)
{
    struct segment_control control;
    if (!SEGMENT_READ(rank->segment_fd, control, &control, 1) || !control.attached_ticks) {
        impose_caps(rank, policy);
        return;
    }
    rank->caps = control.caps;
    rank->stop = control.stop;
    rank->spent_bytes = control.spent_bytes;
    rank->trace = control.trace;
    suspension_restore(&rank->suspension, &control.ledger);
}

struct rank *rank_create(const struct identity *identity, int segment_fd, struct process *process,
                         const struct rank_services *services, struct error *err)
{
    struct rank *rank = malloc(sizeof *rank);
    if (!rank) {
        close(segment_fd);
        process_destroy(process);
        error_describe(err, "out of memory");
        return NULL;
    }
    *rank = (struct rank){.identity = *identity,
                          .quota = services->quota,
                          .timebase = services->timebase,
                          .staging_fd = services->staging_fd,
                          .control = control_block_map(segment_fd),
                          .read_tables = services->read_tables,
                          .segment_fd = segment_fd,
                          .keeps_segment = identity->claimed.trace != SEGMENT_TRACE_NONE,
                          .rings_due_ns = UINT64_MAX,
                          .look_due_ns = UINT64_MAX,
                          .witness = services->witness,
                          .cap_ticks = TICKS_NEVER,
                          .process = process};
    if (place_in_time(rank, err) != 0) {
        rank_destroy(rank);
        return NULL;
    }
    settle_caps(rank, services->policy);
    rank_renew(rank);
    rank_read(rank, RANK_TOTALS);
    return rank;
}

/* The rank's memory, against its user's quota. */
static void charge_memory(struct rank *rank)
{
    const uint64_t bytes = rank->table_bytes + (rank->sampler ? sampler_bytes(rank->sampler) : 0);
    rank->quota->table_bytes += bytes - rank->charged_bytes;
    rank->charged_bytes = bytes;
}

static void drop_rings(struct rank *rank)
{
    if (rank->sampler)
        sampler_drop_rings(rank->sampler);
    rank->rings_due_ns = UINT64_MAX;
    charge_memory(rank);
}

static void close_segment(struct rank *rank)
{
    if (rank->segment_fd >= 0 && !rank->keeps_segment) {
        close(rank->segment_fd);
        rank->segment_fd = -1;
    }
}

void rank_keep_segment(struct rank *rank, bool keeps)
{
    rank->keeps_segment = keeps;
    if (!rank_is_live(rank))
        close_segment(rank);
}

static void detach(struct rank *rank)
{
    drop_rings(rank);
    close_segment(rank);
    rank->look_due_ns = UINT64_MAX;
    process_destroy(rank->process);
    control_block_unmap(rank->control);
    rank->control = NULL;
    rank->process = NULL;
}

void rank_destroy(struct rank *rank)
{
    if (!rank)
        return;
    sampler_destroy(rank->sampler);
    rank->sampler = NULL;
    rank->table_bytes = 0;
    rank->keeps_segment = false;
    detach(rank); /* which returns all that was charged */
    call_tables_clear(&rank->calls);
    suspension_clear(&rank->suspension);
    segment_names_clear(&rank->names);
    for (size_t i = 0; i < RANK_TABLE_COPIES; i++)
        free(rank->copies[i].data);
    free(rank);
}

static void raise_to(uint64_t *total, uint64_t value)
{
    *total = max_u64(*total, min_u64(value, SATURATING_MAX));
}

/* Our own readings come first, since the rank may make no call near an edge of its window.
 * Only the hook's are taken near the edges of a pause. */
static uint64_t follow_cpu(struct rank *rank, const struct snapshot *snapshot, bool asks_kernel)
{
    const struct segment_status *status = &snapshot->status;
    const struct segment_clocks *clocks = &snapshot->clocks;
    if (!rank->cpu.read_ticks || clocks->paused_ticks > 0)
        rank->cpu = status->cpu;
    segment_cpu_advance(&rank->cpu, &clocks->window, status->cpu.read_ticks,
                        status->cpu.paused_ticks, status->cpu.process_ns);
    if (status->phase == SEGMENT_RUNNING && asks_kernel)
        segment_cpu_advance(&rank->cpu, &clocks->window, snapshot->at_ticks, clocks->paused_ticks,
                            process_cpu_ns(rank->process));
    return rank->cpu.window_ns;
}

static void follow_window(struct rank *rank, const struct snapshot *snapshot)
{
    const struct segment_window *window = &snapshot->clocks.window;
    const uint64_t init_end = rank->identity.claimed.init_end_ticks, now = snapshot->at_ticks;
    const uint64_t start_ns = rank_ns_between(rank, init_end, window->from_ticks);
    /* While the rank is paused its window's end keeps moving, so there is no edge to wake for. */
    const bool waits = snapshot->clocks.paused && now >= window->from_ticks;
    const uint64_t edge = waits ? TICKS_NEVER : segment_window_next_edge(window, now);
    raise_to(&rank->skipped_ns, min_u64(start_ns, rank->since_init_ns - rank->totals.window_ns));
    rank->window_is_open = segment_window_holds(window, now);
    rank->cap_ticks = window->cap != SEGMENT_CAP_NONE ? window->until_ticks : TICKS_NEVER;
    rank->opened_ns = rank->init_end_ns + start_ns;
    rank->covered_until_ns =
        rank->init_end_ns + rank_ns_between(rank, init_end, min_u64(now, window->until_ticks));
    rank->next_edge_ns = edge == TICKS_NEVER
                             ? UINT64_MAX
                             : clock_ns(CLOCK_MONOTONIC) + rank_ns_between(rank, now, edge);
    if (snapshot->at_ticks >= window->until_ticks && window->cap != SEGMENT_CAP_NONE)
        rank->cap = window->cap == SEGMENT_CAP_BYTES ? WIRE__CAP__CAP_BYTES : WIRE__CAP__CAP_TIME;
}

/* Before the totals are raised. */
static void follow_pause(struct rank *rank, const struct snapshot *snapshot)
{
    const struct segment_clocks *clocks = &snapshot->clocks;
    const uint64_t since = max_u64(snapshot->marks.paused_at_ticks, clocks->window.from_ticks);
    const uint64_t lasting_ns =
        max_u64(SHORTEST_LASTING_PAUSE_NS, schedule_detail_gap_ns(rank->since_init_ns, 1));
    const bool lasts = rank_ns_between(rank, since, snapshot->at_ticks) >= lasting_ns &&
                       snapshot->totals.window_ns <= rank->totals.window_ns + NS_PER_MS;
    raise_to(&rank->paused_ns,
             min_u64(rank_ns_between(rank, 0, clocks->paused_ticks), rank->since_init_ns));
    rank->pause = !clocks->paused || clocks->paused_ticks == 0 ? WIRE__PAUSE__PAUSE_NONE
                  : lasts                                      ? WIRE__PAUSE__PAUSE_LASTING
                                                               : WIRE__PAUSE__PAUSE_RECENT;
}

static void follow_call(struct rank *rank, const struct snapshot *snapshot)
{
    const struct call_totals *seen = &snapshot->totals;
    if (seen->in_call || seen->calls != rank->active_calls || !rank->active_ns ||
        !rank->window_is_open || rank->pause) {
        rank->active_calls = seen->calls;
        rank->active_ns = rank->since_init_ns;
    }
    const uint64_t for_ns = seen->in_call ? min_u64(seen->in_call_ns, rank->since_init_ns)
                                          : rank->since_init_ns - rank->active_ns;
    if (rank->totals.in_call && for_ns < rank->totals.in_call_ns)
        raise_to(&rank->longest_call_ns, rank->totals.in_call_ns);
    rank->totals.in_call = seen->in_call;
    const uint64_t stopped_ticks = rank_stopped_ticks(
        rank, saturating_between(rank_ticks_after(rank, 0, for_ns), snapshot->at_ticks),
        snapshot->at_ticks);
    rank->totals.in_call_ns = saturating_between(rank_ns_between(rank, 0, stopped_ticks), for_ns);
    rank->in_site = snapshot->in_site;
    rank->in_party = snapshot->in_party;
    if (rank->in_site.module > rank->names.module_count ||
        rank->in_party.communicator > rank->names.communicator_count)
        segment_names_read(&rank->names, rank->segment_fd);
}

static uint64_t instant_of(const void *rank, uint64_t ticks)
{
    return rank_instant_ns(rank, ticks);
}

/* After the totals have been raised. */
static void read_rings(struct rank *rank, const struct snapshot *snapshot)
{
    if (rank->rings_due_ns == UINT64_MAX)
        return;
    const struct segment_window *window = &snapshot->clocks.window;
    const uint64_t paused_at =
        max_u64(snapshot->marks.paused_at_ticks, rank->identity.claimed.init_end_ticks);
    const struct sampler_moment moment = {
        .intervals = {rank->segment_fd, instant_of, rank,
                      snapshot->clocks.paused ? rank_instant_ns(rank, paused_at) : UINT64_MAX},
        .quota = rank->quota,
        .staging_fd = rank->staging_fd,
        .now_ns = rank_instant_ns(rank, snapshot->at_ticks),
        .from_ns = rank_instant_ns(rank, min_u64(window->from_ticks, snapshot->at_ticks)),
        .until_ns = rank_instant_ns(rank, min_u64(window->until_ticks, snapshot->at_ticks)),
        .window_ns = rank->totals.window_ns};
    sampler_read(rank->sampler, &moment);
    if (rank->cap)
        drop_rings(rank);
    charge_memory(rank);
}

static void raise_totals(struct rank *rank, const struct snapshot *snapshot, enum rank_depth depth)
{
    const struct call_totals *seen = &snapshot->totals;
    struct call_totals *totals = &rank->totals;
    raise_to(&rank->since_init_ns,
             rank_ns_between(rank, rank->identity.claimed.init_end_ticks, snapshot->at_ticks));
    follow_pause(rank, snapshot);
    raise_to(&totals->window_ns, min_u64(seen->window_ns, rank->since_init_ns));
    const bool was_stopped = stops_leave_out(rank, snapshot);
    raise_to(&totals->mpi_ns, min_u64(seen->mpi_ns, totals->window_ns));
    raise_to(&totals->calls, seen->calls);
    raise_to(&totals->other_thread_calls, seen->other_thread_calls);
    raise_to(&totals->sent_bytes, seen->sent_bytes);
    raise_to(&totals->received_bytes, seen->received_bytes);
    raise_to(&rank->cpu_ns, follow_cpu(rank, snapshot, depth != RANK_PROGRESS));
    follow_window(rank, snapshot);
    if (depth != RANK_PROGRESS)
        stops_judge_cpu_use(rank);
    if (depth != RANK_PROGRESS || was_stopped)
        openmp_read(&rank->openmp, rank->segment_fd, snapshot, totals,
                    timebase_ns_per_tick(rank->timebase, rank_ticks_source(rank)));
    raise_to(&rank->peak_rss_bytes, snapshot->status.peak_rss_bytes);
    raise_to(&rank->missed_requests, snapshot->status.missed_requests);
    rank->overhead_ns = rank_ns_between(rank, 0, snapshot->status.overhead_ticks);
    follow_call(rank, snapshot);
    read_rings(rank, snapshot);
}

static void keep_tables(struct rank *rank, const struct snapshot *snapshot)
{
    call_tables_clear(&rank->calls);
    rank->calls = snapshot->calls;
    segment_names_read(&rank->names, rank->segment_fd);
    rank->tables_ticks = snapshot->at_ticks;
    rank->read_tables(rank);
    rank->table_bytes = call_tables_bytes(&rank->calls) + segment_names_bytes(&rank->names);
    for (size_t i = 0; i < RANK_TABLE_COPIES; i++)
        rank->table_bytes += rank->copies[i].bytes;
    charge_memory(rank);
}

static int take(const struct rank *rank, uint64_t end_ticks, bool with_tables,
                struct snapshot *snapshot)
{
    const struct snapshot_request request = {
        .segment_fd = rank->segment_fd,
        .quota = rank->quota,
        .source = rank_ticks_source(rank),
        .ns_per_tick = timebase_ns_per_tick(rank->timebase, rank_ticks_source(rank)),
        .queued_per_run = rank->queued_per_run,
        .world_size = rank->identity.claimed.world_size,
        .end_ticks = end_ticks,
        .stop = rank->stop,
        .ledger = rank->suspension.ledger,
        .with_tables = with_tables};
    const int result = snapshot_take(snapshot, &request);
    if (request.ledger)
        WRITE_CONTROL(rank, ledger, *request.ledger);
    return result;
}

/* A death is dated when we learnt of it, since this reading may have been put off. A death while
 * the agent was not running is dated at the last sign of life. */
static uint64_t end_ticks_of(const struct rank *rank, const struct snapshot *snapshot)
{
    if (snapshot->status.phase == SEGMENT_FINALIZED)
        return snapshot->status.finalize_end_ticks;
    const uint64_t alive = max_u64(rank->alive_ticks, snapshot->active_ticks);
    const uint64_t noticed = saturating_between(
        rank_ticks_after(rank, 0, process_dead_for_ns(rank->process)), snapshot->at_ticks);
    return rank_ns_between(rank, alive, noticed) > UNWATCHED_NS ? alive : max_u64(alive, noticed);
}

static void end(struct rank *rank, const struct snapshot *seen)
{
    struct snapshot last;
    rank->end_ticks = end_ticks_of(rank, seen);
    if (take(rank, rank->end_ticks, true, &last) == 0) {
        raise_totals(rank, &last, RANK_TABLES);
        keep_tables(rank, &last);
    }
    const uint64_t phase = seen->status.phase;
    rank->state = (phase == SEGMENT_FINALIZING && !seen->aborts) || phase == SEGMENT_FINALIZED
                      ? WIRE__RANK_STATE__RANK_FINISHED
                      : WIRE__RANK_STATE__RANK_ABORTED;
    rank->window_is_open = false;
    rank->next_edge_ns = UINT64_MAX;
    detach(rank);
}

void rank_read(struct rank *rank, enum rank_depth depth)
{
    const bool with_tables = depth == RANK_TABLES;
    if (!rank_is_live(rank))
        return;
    rank->offered_again = false;
    rank->next_edge_ns = UINT64_MAX; /* so that a failed reading is not due again at once */
    if (rank->rings_due_ns != UINT64_MAX)
        rank->rings_due_ns = clock_ns(CLOCK_MONOTONIC) + RINGS_GAP_NS;
    process_probe(rank->process, false);
    stops_look(rank);
    struct snapshot snapshot;
    const bool taken = take(rank, TICKS_NEVER, with_tables, &snapshot) == 0;
    if (taken && with_tables)
        keep_tables(rank, &snapshot);
    if (process_is_dead(rank->process) || (taken && snapshot.status.phase == SEGMENT_FINALIZED)) {
        end(rank, &snapshot);
    } else if (taken) {
        raise_totals(rank, &snapshot, depth);
        rank->alive_ticks = snapshot.at_ticks;
    }
}

void rank_renew(const struct rank *rank)
{
    if (!rank_is_live(rank))
        return;
    const uint64_t now = ticks_read(rank_ticks_source(rank));
    /* A failure costs only a repeated offer. */
    WRITE_CONTROL(rank, attached_ticks, now);
    if (rank->rings_due_ns != UINT64_MAX)
        WRITE_CONTROL(rank, sampled_ticks, now);
}

void rank_take_samplers(struct rank *rank, const int *fds, size_t count)
{
    if (!rank_is_live(rank) || rank->cap || !rank->identity.claimed.sampling ||
        (!rank->sampler && !(rank->sampler = sampler_create())))
        return;
    if (sampler_take(rank->sampler, rank->segment_fd, fds, count,
                     user_quota_spare_bytes(rank->quota)))
        rank->rings_due_ns = 0;
    charge_memory(rank);
    rank_renew(rank);
}

void rank_note_offer(struct rank *rank)
{
    rank->offered_again = true;
    rank_renew(rank);
}

void rank_probe(struct rank *rank)
{
    if (rank_is_live(rank))
        process_probe(rank->process, true);
}

void rank_store_fds(struct rank *rank, pid_t pid)
{
    if (!rank_is_live(rank))
        return;
    rank->stored_as = fd_store_name_for(rank->identity.uid, pid, rank->identity.inode);
    fd_store_add(&rank->stored_as, rank->segment_fd, process_pidfd(rank->process));
}

bool rank_has_new_stall(const struct rank *rank)
{
    const uint64_t call_ns = rank->totals.in_call ? rank->totals.in_call_ns : 0;
    const uint64_t usual_ns = min_u64(2 * rank->longest_call_ns, LONGEST_STALL_NS);
    return rank->window_is_open && call_ns >= max_u64(SHORTEST_STALL_NS, usual_ns) &&
           call_ns < RANK_STILL_NS + rank_ns_between(rank, rank->tables_ticks, rank->alive_ticks);
}

bool rank_needs_reading(const struct rank *rank)
{
    const bool was_unwatched =
        rank->witness && clock_ns(CLOCK_MONOTONIC) > rank->planned_ns + SUSPENSION_SHORTEST_NS / 2;
    return rank_is_live(rank) &&
           (rank->offered_again || process_is_dead(rank->process) ||
            rank->suspension.last.is_stopped || was_unwatched ||
            (rank->sampler && clock_ns(CLOCK_MONOTONIC) >= rank->rings_due_ns));
}

enum rank_activity rank_take_activity(struct rank *rank)
{
    const uint64_t window_ns = rank->totals.window_ns - rank->asked_window_ns;
    const uint64_t left_out_ns = rank->paused_ns + rank->suspended_ns;
    const uint64_t paused_ns = saturating_between(rank->asked_paused_ns, left_out_ns);
    rank->asked_window_ns = rank->totals.window_ns;
    rank->asked_paused_ns = left_out_ns;
    if (paused_ns > saturating_scaled(window_ns, SLIGHT_PAUSE_SHARE))
        return RANK_PAUSED;
    return window_ns > 0 ? RANK_COLLECTED : RANK_IDLE;
}

/* An instant, on a clock that stands still while the rank is stopped. */
static uint64_t running_ns(const struct rank *rank, uint64_t at_ns)
{
    return saturating_between(rank_stopped_ns(rank, rank->init_end_ns, at_ns), at_ns);
}

struct rank_progress rank_point_at(struct rank *rank, uint64_t at_ns)
{
    struct rank_progress *point = &rank->last_point;
    const struct call_totals *totals = &rank->totals;
    const double share =
        saturating_share(running_ns(rank, max_u64(point->at_ns, rank->opened_ns)),
                         running_ns(rank, at_ns), running_ns(rank, rank->covered_until_ns));
    point->at_ns = max_u64(point->at_ns, at_ns);
    point->window_ns = saturating_towards(point->window_ns, totals->window_ns, share);
    point->mpi_ns =
        min_u64(saturating_towards(point->mpi_ns, totals->mpi_ns, share), point->window_ns);
    point->sent_bytes = saturating_towards(point->sent_bytes, totals->sent_bytes, share);
    return *point;
}
