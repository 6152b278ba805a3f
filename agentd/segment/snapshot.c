#include "agentd/segment/snapshot.h"

#include "agentd/segment/read.h"
#include "common/saturating.h"
#include "proto/function.h"

#include <string.h>

enum { ATTEMPTS = 3 };

#define LONG_CALL_NS (100 * NS_PER_US)
/* A thread that has had a core for this long and not polled has gone back to work. */
#define SPIN_LAPSE_NS (20 * NS_PER_MS)
#define LONGEST_SPIN_LAPSE_NS (5 * NS_PER_S) /* however long it has had to wait for cores */

struct thread_copy {
    struct segment_activity activity; /* with a start only if that call spanned the whole copy */
    uint64_t at_ticks;
    struct segment_call_row *calls; /* NULL unless the tables are wanted */
    struct segment_call_key *keys;
};

/* The parts of a segment that lie together, and are all that totals need of its first thread. */
struct totals_area {
    struct segment_marks marks; /* but for its regions */
    struct segment_live live;
    struct segment_activity activity;
};
_Static_assert(offsetof(struct segment, marks) + offsetof(struct totals_area, activity) ==
                   offsetof(struct segment, threads),
               "one read takes them");

static uint64_t ns_of(const struct snapshot_request *request, uint64_t ticks)
{
    return saturating_scaled(ticks, request->ns_per_tick);
}

/* A call that ends during a copy may be in it twice, or not at all. So it counts as in progress
 * only if it still is. Returns -1 on failure, and 1 if it was long enough to be worth a retry. */
static int confirm_call(const struct snapshot_request *request, uint32_t thread,
                        struct thread_copy *copied)
{
    uint64_t *start = &copied->activity.call_start_ticks, again = 0;
    if (*start == 0)
        return 0;
    if (!SEGMENT_READ(request->segment_fd, threads[thread].activity.call_start_ticks, &again, 1))
        return -1;
    if (again == *start)
        return 0;
    const uint64_t call_ticks = saturating_between(*start, copied->at_ticks);
    *start = 0;
    return ns_of(request, call_ticks) >= LONG_CALL_NS;
}

static uint64_t now_ticks(const struct snapshot_request *request)
{
    return min_u64(ticks_read(request->source), request->end_ticks);
}

static bool copy_rows(const struct snapshot_request *request, uint32_t thread,
                      struct thread_copy *out)
{
    const size_t used = out->activity.call_rows_used =
        (uint32_t)min_u64(out->activity.call_rows_used, SEGMENT_CALL_ROWS);
    return SEGMENT_READ(request->segment_fd, threads[thread].calls, out->calls, used) &&
           SEGMENT_READ(request->segment_fd, threads[thread].keys, out->keys, used);
}

static int copy_thread(const struct snapshot_request *request, uint32_t thread,
                       struct thread_copy *out)
{
    int outcome = 1;
    for (int attempt = 0; attempt < ATTEMPTS && outcome > 0; attempt++) {
        if (!SEGMENT_READ(request->segment_fd, threads[thread].activity, &out->activity, 1) ||
            (out->calls && !copy_rows(request, thread, out)))
            return -1;
        out->at_ticks = now_ticks(request);
        outcome = confirm_call(request, thread, out);
    }
    return outcome < 0 ? -1 : 0;
}

static bool is_function(uint32_t id)
{
    return id != FUNCTION_NONE && id < FUNCTION_ID_LIMIT;
}

static int add_function(struct snapshot *snapshot, const struct snapshot_request *request,
                        uint32_t thread, struct segment_call_key key, uint32_t regions,
                        struct sum_row row)
{
    if (!is_function(row.key) || !(row.count | row.time_ns | row.sent_bytes | row.received_bytes))
        return 0;
    key.site.function = (uint16_t)row.key;
    if (request->with_tables && call_breakdown_add(&snapshot->calls.cells, key, regions, &row) != 0)
        return -1;
    if (key.late)
        row.count = row.time_ns = 0;
    call_totals_add(&snapshot->totals, thread, &row);
    if (!request->with_tables || !(row.count | row.time_ns | row.sent_bytes | row.received_bytes))
        return 0;
    return sum_table_add(&snapshot->calls.functions, row) == 0
               ? regions_add_function(&snapshot->calls.regions, regions, thread, row)
               : -1;
}

static void note_call(struct snapshot *snapshot, const struct segment_activity *activity,
                      uint64_t so_far_ns)
{
    snapshot->totals.in_call = activity->call_site.function;
    snapshot->totals.in_call_ns = so_far_ns;
    snapshot->in_site = activity->call_site;
    snapshot->in_party = activity->call_party;
}

static int add_call_in_progress(struct snapshot *snapshot, const struct snapshot_request *request,
                                uint32_t thread, const struct thread_copy *copied)
{
    const uint64_t start = copied->activity.call_start_ticks;
    const uint32_t function = copied->activity.call_site.function;
    const struct segment_call_key key = {.site = copied->activity.call_site,
                                         .communicator = copied->activity.call_party.communicator};
    if (start == 0 || !is_function(function))
        return 0;
    const uint64_t whole = saturating_between(start, copied->at_ticks);
    if (thread == 0)
        note_call(snapshot, &copied->activity, ns_of(request, whole));
    snapshot->active_ticks = max_u64(snapshot->active_ticks, start);
    struct sum_row row = {.key = function, .time_ns = ns_of(request, whole)};
    if (function_class(function) == CLASS_LIFECYCLE)
        return add_function(snapshot, request, thread, key, 0, row);

    const struct segment_activity *activity = &copied->activity;
    const uint64_t changed = snapshot->marks.changed_ticks;
    row.time_ns =
        ns_of(request,
              ledger_running_ticks(request->ledger,
                                   saturating_between(activity->carried_ticks, changed), changed));
    if (activity->carried_start_ticks == start &&
        add_function(snapshot, request, thread, key, activity->carried_regions, row) != 0)
        return -1;
    const struct segment_window *window = &snapshot->clocks.window;
    const uint64_t from = max_u64(max_u64(start, changed), window->from_ticks);
    const uint64_t until = min_u64(copied->at_ticks, window->until_ticks);
    if (snapshot->clocks.paused)
        return 0;
    if (thread == 0)
        snapshot->suspended_in_mpi_ticks += ledger_stopped_ticks(request->ledger, from, until);
    row.time_ns = ns_of(request, ledger_running_ticks(request->ledger, from, until));
    return add_function(snapshot, request, thread, key, snapshot->marks.open_regions, row);
}

static void note_spin(struct snapshot *snapshot, const struct snapshot_request *request,
                      const struct thread_copy *copied)
{
    const struct segment_activity *activity = &copied->activity;
    /* A loop that backs off may double its sleep. */
    const uint64_t sleep_ticks =
        saturating_sum(activity->spin_sleep_ticks, activity->spin_sleep_ticks);
    const uint64_t unseen_ticks = saturating_between(
        saturating_sum(activity->spin_seen_ticks, sleep_ticks), copied->at_ticks);
    const uint64_t lapse_ns = min_u64(saturating_scaled(SPIN_LAPSE_NS, 1 + request->queued_per_run),
                                      LONGEST_SPIN_LAPSE_NS);
    if (!activity->spin_start_ticks || !is_function(activity->call_site.function) ||
        snapshot->totals.in_call_ns > lapse_ns || ns_of(request, unseen_ticks) > lapse_ns)
        return;
    note_call(snapshot, activity,
              ns_of(request, saturating_between(activity->spin_start_ticks, copied->at_ticks)));
}

static int add_peers(struct snapshot *snapshot, const struct snapshot_request *request,
                     uint32_t thread, uint32_t claimed_rows)
{
    struct segment_peer_row peers[SEGMENT_PEER_ROWS];
    const size_t used = min_u64(claimed_rows, SEGMENT_PEER_ROWS);
    if (!SEGMENT_READ(request->segment_fd, threads[thread].peers, peers, used))
        return -1;
    for (size_t i = 0; i < used; i++) {
        const struct sum_row row = {.key = peers[i].peer < request->world_size ? peers[i].peer
                                                                               : SEGMENT_PEER_OTHER,
                                    .count = peers[i].messages,
                                    .sent_bytes = peers[i].bytes};
        if ((row.count || row.sent_bytes) &&
            (sum_table_add(&snapshot->calls.peers, row) != 0 ||
             regions_add_peer(&snapshot->calls.regions, peers[i].regions, row) != 0))
            return -1;
    }
    return 0;
}

static int set_clocks(struct snapshot *snapshot, const struct snapshot_request *request,
                      uint64_t at_ticks)
{
    const struct segment_marks *marks = &snapshot->marks;
    snapshot->at_ticks = at_ticks;
    snapshot->active_ticks = max_u64(snapshot->active_ticks, marks->changed_ticks);
    snapshot->clocks =
        segment_clocks_at(snapshot->status.window, request->stop, marks->pause, at_ticks);
    const struct suspended_times suspended =
        ledger_follow_marks(request->ledger, marks, &snapshot->clocks, at_ticks);
    snapshot->suspended_ticks = min_u64(suspended.window_ticks, snapshot->clocks.window_ticks);
    snapshot->totals.window_ns =
        ns_of(request, snapshot->clocks.window_ticks - snapshot->suspended_ticks);
    return request->with_tables ? regions_list(&snapshot->calls.regions, marks, &snapshot->clocks,
                                               suspended.region_ticks, request->ns_per_tick)
                                : 0;
}

static int add_rows(struct snapshot *snapshot, const struct snapshot_request *request,
                    uint32_t thread, const struct thread_copy *copied)
{
    if (thread > 0 && call_breakdown_expect_repeats(&snapshot->calls.cells) != 0)
        return -1;
    ledger_correct_rows(request->ledger, thread, copied->calls, copied->activity.call_rows_used);
    snapshot->calls.cells.lacks_keys |= copied->activity.lacks_keys != 0;
    for (uint32_t i = 0; i < copied->activity.call_rows_used; i++) {
        const struct segment_call_row *call = &copied->calls[i];
        const struct sum_row row = {call->function, call->calls, ns_of(request, call->ticks),
                                    call->sent_bytes, call->received_bytes};
        if (add_function(snapshot, request, thread, copied->keys[i], call->regions, row) != 0)
            return -1;
    }
    return add_peers(snapshot, request, thread, copied->activity.peer_rows_used);
}

static void add_totals(struct snapshot *snapshot, const struct snapshot_request *request,
                       uint32_t thread, const struct segment_totals *totals)
{
    const uint64_t suspended_ticks = request->ledger ? request->ledger->thread_ticks[thread] : 0;
    const struct sum_row row = {FUNCTION_NONE, totals->calls,
                                ns_of(request, saturating_between(suspended_ticks, totals->ticks)),
                                totals->sent_bytes, totals->received_bytes};
    call_totals_add(&snapshot->totals, thread, &row);
}

static int add_copy(struct snapshot *snapshot, const struct snapshot_request *request,
                    uint32_t thread, const struct thread_copy *copied)
{
    if (thread == 0 && set_clocks(snapshot, request, copied->at_ticks) != 0)
        return -1;
    ledger_follow_calls(request->ledger, thread, &copied->activity.long_calls);
    if (thread == 0 && request->ledger)
        snapshot->suspended_in_mpi_ticks =
            min_u64(request->ledger->thread_ticks[0], SATURATING_MAX);
    if (add_call_in_progress(snapshot, request, thread, copied) != 0)
        return -1;
    if (thread == 0)
        note_spin(snapshot, request, copied);
    if (!request->with_tables) {
        add_totals(snapshot, request, thread, &copied->activity.totals);
        return 0;
    }
    if (add_rows(snapshot, request, thread, copied) != 0)
        return -1;
    sum_table_merge(&snapshot->calls.functions, FUNCTION_ID_LIMIT, FUNCTION_ID_LIMIT);
    sum_table_merge(&snapshot->calls.peers, SEGMENT_PLAIN_PEER_ROWS, SEGMENT_PEER_OTHER);
    regions_merge(&snapshot->calls.regions, &copied->activity);
    return 0;
}

static int add_thread(struct snapshot *snapshot, const struct snapshot_request *request,
                      uint32_t thread)
{
    struct segment_call_row calls[SEGMENT_CALL_ROWS];
    struct segment_call_key keys[SEGMENT_CALL_ROWS];
    struct thread_copy copied = {.calls = request->with_tables ? calls : NULL, .keys = keys};
    if (copy_thread(request, thread, &copied) != 0 ||
        (thread == 0 && !SEGMENT_READ(request->segment_fd, marks, &snapshot->marks, 1)))
        return -1;
    return add_copy(snapshot, request, thread, &copied);
}

static int add_threads(struct snapshot *snapshot, const struct snapshot_request *request,
                       const struct segment_live *live, uint32_t first)
{
    const uint64_t threads = min_u64(max_u64(live->threads_used, 1), SEGMENT_THREADS);
    for (uint32_t thread = first; thread < threads; thread++)
        if (user_quota_is_exceeded(request->quota) || add_thread(snapshot, request, thread) != 0)
            return -1;
    call_breakdown_finish(&snapshot->calls.cells);
    snapshot->aborts = live->abort_site.function == FUNCTION_Abort;
    if (snapshot->aborts)
        note_call(snapshot, &(struct segment_activity){.call_site = live->abort_site},
                  ns_of(request, saturating_between(live->abort_ticks, snapshot->at_ticks)));
    return 0;
}

static void take_status(struct snapshot *snapshot, const struct segment_live *live)
{
    snapshot->status = live->status[live->generation % 2];
    snapshot->openmp = live->openmp;
    snapshot->active_ticks = snapshot->status.published_ticks;
}

/* If both slots of the status agree in these fields, even a torn copy of either is right. */
static bool is_steady(const struct segment_live *live)
{
    const struct segment_status *status = live->status;
    return status[0].phase == SEGMENT_RUNNING && status[1].phase == SEGMENT_RUNNING &&
           memcmp(&status[0].window, &status[1].window, sizeof status->window) == 0;
}

/* The fast path to the totals: one read, and that of one word more if a call is in progress. */
static int attempt_totals(struct snapshot *snapshot, const struct snapshot_request *request)
{
    struct totals_area area;
    struct thread_copy copied = {.at_ticks = now_ticks(request)};
    const size_t skipped = offsetof(struct totals_area, marks.pause);
    if (!SEGMENT_READ(request->segment_fd, marks.pause, (char *)&area + skipped,
                      sizeof area - skipped) ||
        !is_steady(&area.live))
        return -1;
    take_status(snapshot, &area.live);
    memcpy((char *)&snapshot->marks + skipped, (char *)&area.marks + skipped,
           sizeof area.marks - skipped);
    copied.activity = area.activity;
    if (confirm_call(request, 0, &copied) != 0 || add_copy(snapshot, request, 0, &copied) != 0)
        return -1;
    return add_threads(snapshot, request, &area.live, 1);
}

static int attempt_snapshot(struct snapshot *snapshot, const struct snapshot_request *request)
{
    struct segment_live live;
    if (!SEGMENT_READ(request->segment_fd, live, &live, 1))
        return -1;
    take_status(snapshot, &live);
    if (add_threads(snapshot, request, &live, 0) != 0)
        return -1;

    /* One pread may fetch the slot before the generation, so the slot is compared too. */
    struct segment_live after;
    if (!SEGMENT_READ(request->segment_fd, live, &after, 1) ||
        after.generation != live.generation ||
        memcmp(&after.status[live.generation % 2], &live.status[live.generation % 2],
               sizeof *live.status) != 0)
        return -1;
    return 0;
}

int snapshot_take(struct snapshot *snapshot, const struct snapshot_request *request)
{
    *snapshot = (struct snapshot){0};
    if (!request->with_tables && attempt_totals(snapshot, request) == 0)
        return 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        *snapshot = (struct snapshot){0};
        if (attempt_snapshot(snapshot, request) == 0)
            return 0;
        call_tables_clear(&snapshot->calls);
    }
    return -1;
}

size_t call_tables_bytes(const struct call_tables *calls)
{
    const struct rank_regions *regions = &calls->regions;
    size_t rows = calls->functions.capacity + calls->peers.capacity;
    for (size_t i = 0; i < regions->count; i++)
        rows += regions->rows[i].functions.capacity + regions->rows[i].peers.capacity;
    return rows * sizeof(struct sum_row) + regions->count * sizeof *regions->rows +
           calls->cells.capacity * sizeof(struct call_cell);
}

void call_tables_clear(struct call_tables *calls)
{
    sum_table_clear(&calls->functions);
    sum_table_clear(&calls->peers);
    regions_clear(&calls->regions);
    call_breakdown_clear(&calls->cells);
}
