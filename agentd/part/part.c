#include "agentd/part/part.h"

#include "agentd/base/crowding.h"
#include "agentd/base/schedule.h"
#include "agentd/part/windows.h"
#include "agentd/trace/tracing.h"
#include "common/array.h"
#include "common/saturating.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* Ranks that join or end within this time of the first share one detail. */
#define GATHER_NS (250 * NS_PER_MS)
#define LONGEST_QUIET_NS ((LIMIT_SILENCE_S - 2 * LIMIT_TOTALS_S) * NS_PER_S)
#define REDISCOVERY_NS (60 * NS_PER_S)

enum { MISSED_POINTS_KEPT = 2 };

struct part {
    const char *user;
    struct record_writer writer;
    struct rank **ranks;
    size_t rank_count;
    size_t live_count;
    size_t detailed_count; /* of the ranks in the last detail */
    size_t swept_count;    /* whose tables were read before the sweep was put off */
    struct part_traffic traffic;
    struct part_timeline timeline;
    struct tracing tracing;
    bool window_is_open;  /* that of any rank */
    size_t ended_windows; /* of ranks, as of the last closing */
    bool is_long_paused;  /* the window is open, but every rank has long been paused */
    size_t paused_points;
    bool node_shared;
    bool paced; /* it has had to put off a record, so its cap has no room for slices */

    uint64_t origin_ns;      /* age 0 */
    uint64_t unix_offset_ns; /* taken once, so that a step of the wall clock moves nothing */
    uint64_t start_ns;       /* the first opening of a window, from which the schedule counts */
    uint64_t point_due_ns;
    uint64_t slice_from_ns; /* the slice that is open; both are 0 if there is none */
    uint64_t slice_due_ns;
    uint64_t totals_due_ns;
    uint64_t detail_due_ns;
    uint64_t written_age_ns;
    uint64_t heard_ns; /* when readers last had a sign of life */
    bool changed;      /* since the last detail: who runs, or the window; or a record was lost */
};

struct part *part_create(const struct part_services *services, const char *user, struct error *err)
{
    struct part *part = calloc(1, sizeof *part);
    if (!part) {
        error_describe(err, "out of memory");
        return NULL;
    }
    part->writer.services = services;
    part->heard_ns = clock_ns(CLOCK_MONOTONIC);
    part->origin_ns = part->start_ns = part->totals_due_ns = UINT64_MAX;
    part->unix_offset_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
    part->user = user;
    if (getrandom(&part->writer.id, sizeof part->writer.id, 0) != sizeof part->writer.id) {
        error_describe(err, "cannot start a part: %s", strerror(errno));
        part_destroy(part);
        return NULL;
    }
    part->tracing.outlet = (struct trace_outlet){.codec = services->codec,
                                                 .keep = services->sink.keep,
                                                 .context = services->sink.context,
                                                 .part = part->writer.id,
                                                 .origin_unix_ns = part->unix_offset_ns};
    ports_discover(services->ports, saturating_between(NS_PER_S, clock_ns(CLOCK_MONOTONIC)));
    return part;
}

void part_destroy(struct part *part)
{
    if (!part)
        return;
    tracing_clear(&part->tracing);
    for (size_t i = 0; i < part->rank_count; i++)
        rank_destroy(part->ranks[i]);
    timeline_clear(&part->timeline);
    traffic_clear(&part->traffic);
    free(part->ranks);
    free(part);
}

static uint32_t number_of(const struct rank *rank)
{
    return rank->identity.claimed.world_rank;
}

static uint32_t ranks_expected_of(const struct part *part)
{
    return part->ranks[0]->identity.ranks_expected;
}

/* The first row whose rank is not below this one. */
static size_t row_for(const struct part *part, const struct rank *rank)
{
    size_t row = part->rank_count;
    while (row > 0 && number_of(part->ranks[row - 1]) >= number_of(rank))
        row--;
    return row;
}

uint64_t part_distance_ns(const struct part *part, const struct rank *rank)
{
    if (!identity_same_launch(&part->ranks[0]->identity, &rank->identity))
        return UINT64_MAX;
    const size_t row = row_for(part, rank);
    if (row < part->rank_count && number_of(part->ranks[row]) == number_of(rank))
        return UINT64_MAX;
    return saturating_between(part->origin_ns, rank->init_end_ns) +
           saturating_between(rank->init_end_ns, part->origin_ns);
}

static void note_change(struct part *part, uint64_t now_ns)
{
    part->changed = true;
    part->totals_due_ns = min_u64(part->totals_due_ns, now_ns + GATHER_NS);
}

/* We do not see when a pause begins or ends, so the ports count only over the intervals between
 * readings in which some rank was collected throughout. */
static bool was_paused(struct part *part)
{
    enum rank_activity best = RANK_IDLE;
    for (size_t i = 0; i < part->rank_count; i++) {
        const enum rank_activity activity = rank_take_activity(part->ranks[i]);
        best = activity > best ? activity : best;
    }
    return best == RANK_PAUSED;
}

static void read_ports(struct part *part, uint64_t now_ns, bool last)
{
    if (was_paused(part))
        traffic_skip(&part->traffic);
    ports_discover(part->writer.services->ports, saturating_between(REDISCOVERY_NS, now_ns));
    (last ? traffic_finish : traffic_read)(&part->traffic, part->writer.services->ports,
                                           clock_ns(CLOCK_MONOTONIC));
}

/* Slices fill the gap between two points, if that has room for any. */
static void plan_slice_after(struct part *part, uint64_t at_ns)
{
    const uint64_t age_ns = saturating_between(part->start_ns, at_ns);
    const uint64_t length_ns = schedule_slice_ns(age_ns, ranks_expected_of(part));
    const bool fits = !part->is_long_paused && !part->paced && age_ns % length_ns == 0 &&
                      at_ns + length_ns <= part->point_due_ns;
    part->slice_from_ns = fits ? at_ns : 0;
    part->slice_due_ns = fits ? at_ns + length_ns : 0;
}

static bool slice_is_due(const struct part *part, uint64_t now_ns)
{
    return part->window_is_open && part->slice_due_ns && now_ns >= part->slice_due_ns;
}

/* If the reading is a whole slice late, the part takes no more slices until the next point. */
static void add_slice(struct part *part, uint64_t now_ns)
{
    const uint64_t from_ns = part->slice_from_ns, to_ns = part->slice_due_ns;
    part->slice_from_ns = part->slice_due_ns = 0;
    if (now_ns - to_ns >= to_ns - from_ns)
        return;
    timeline_add_slice(&part->timeline, part->origin_ns,
                       saturating_between(part->origin_ns, from_ns),
                       saturating_between(part->origin_ns, to_ns), part->ranks, part->rank_count);
    plan_slice_after(part, to_ns);
}

static void plan_point_after(struct part *part, uint64_t at_ns)
{
    const uint64_t age_ns = saturating_between(part->start_ns, at_ns);
    const uint64_t next_ns = schedule_point_after(age_ns, ranks_expected_of(part));
    const uint64_t step_ns = next_ns - schedule_point_before(age_ns, ranks_expected_of(part));
    part->point_due_ns = part->start_ns + crowding_point_ns(next_ns, step_ns, part->live_count);
    plan_slice_after(part, at_ns);
}

/* In a long pause only the first and the last point are kept: the others add nothing. */
static void add_point(struct part *part, uint64_t at_ns)
{
    part->paused_points = part->is_long_paused ? part->paused_points + 1 : 0;
    if (part->paused_points > 2)
        timeline_retract(&part->timeline);
    timeline_add(&part->timeline, part->origin_ns, saturating_between(part->origin_ns, at_ns),
                 part->ranks, part->rank_count, &part->traffic);
    plan_point_after(part, at_ns);
}

/* An agent that was stopped with its ranks also adds the first points that it missed, so that the
 * timeline is flat from there on. The very first may lie just before a rank's stop. */
static void add_due_point(struct part *part, uint64_t now_ns)
{
    const uint64_t at_ns =
        part->start_ns +
        schedule_point_before(saturating_between(part->start_ns, now_ns), ranks_expected_of(part));
    for (uint32_t missed = 0; missed < MISSED_POINTS_KEPT; missed++)
        if (rank_stopped_ns(part->ranks[0], part->point_due_ns, at_ns) > NS_PER_MS)
            add_point(part, part->point_due_ns);
    add_point(part, at_ns);
}

static void open_window(struct part *part, uint64_t now_ns)
{
    part->window_is_open = true;
    part->totals_due_ns =
        min_u64(part->totals_due_ns, now_ns + schedule_totals_gap_ns(0, ranks_expected_of(part)));
    read_ports(part, now_ns, false);
    plan_point_after(part, now_ns);
}

/* Readers ignore a part's trace until it has a detail, and the rings of events soon fill up. */
static void hasten_first_detail(struct part *part, uint64_t now_ns)
{
    if (part->writer.sequence == 0 && part->live_count > 0 && !tracing_is_idle(&part->tracing))
        part->totals_due_ns = now_ns;
}

int part_add(struct part *part, struct rank *rank, uint64_t now_ns, struct error *err)
{
    if (!ARRAY_RESERVE(part->ranks, part->rank_count, 1))
        return error_set(err, "out of memory");
    struct rank **ranks = part->ranks;
    const size_t row = row_for(part, rank);
    memmove(ranks + row + 1, ranks + row, (part->rank_count - row) * sizeof(void *));
    ranks[row] = rank;
    part->rank_count++;
    part->swept_count = 0;
    part->live_count += rank_is_live(rank);
    part->origin_ns = min_u64(part->origin_ns, rank->init_end_ns);
    part->start_ns = min_u64(part->start_ns, rank->opened_ns);
    if (rank->window_is_open && !part->window_is_open)
        open_window(part, now_ns);
    note_change(part, now_ns);
    tracing_add(&part->tracing, rank, now_ns);
    hasten_first_detail(part, now_ns);
    return 0;
}

uint64_t part_id(const struct part *part)
{
    return part->writer.id;
}

void part_trace_window(struct part *part, uint64_t from_ns, uint64_t until_ns)
{
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    tracing_order(&part->tracing, from_ns, until_ns, now_ns);
    for (size_t i = 0; i < part->rank_count; i++)
        tracing_add(&part->tracing, part->ranks[i], now_ns);
    hasten_first_detail(part, now_ns);
}

struct rank *const *part_ranks(const struct part *part, size_t *count)
{
    *count = part->rank_count;
    return part->ranks;
}

bool part_has_unwritten_changes(const struct part *part)
{
    return part->changed;
}

size_t part_live_ranks(const struct part *part)
{
    return part->live_count;
}

void part_note_sharing(struct part *part)
{
    part->node_shared |= part->window_is_open;
}

/* Ports are read from the first opening to the last closing. The timeline has both points. */
static void follow_window(struct part *part, uint64_t now_ns, bool read_all)
{
    const struct windows windows = windows_of(part->ranks, part->rank_count);
    if (windows.is_open && windows.is_idle && !part->is_long_paused)
        note_change(part, now_ns);
    part->is_long_paused = windows.is_open && windows.is_idle;
    if (part->window_is_open && (read_all || !windows.is_open))
        read_ports(part, now_ns, !windows.is_open);
    if (windows.covered_until_ns && !part->timeline.last_age_us && part->start_ns > part->origin_ns)
        add_point(part, part->start_ns);
    if (windows.is_open && !part->window_is_open)
        open_window(part, now_ns);
    part->window_is_open = windows.is_open;
    if (windows.is_open || windows.ended_windows == part->ended_windows)
        return;
    part->ended_windows = windows.ended_windows;
    /* The ports were read a moment after the end, and the last point has all of their bytes. */
    part->traffic.latest_ns = windows.covered_until_ns;
    add_point(part, windows.covered_until_ns);
    note_change(part, now_ns);
}

enum read_scope { READ_NEEDED, READ_RANKS, READ_ALL }; /* the last has the ports */

/* False if the rest is put off because the user's quota says to wait. Only tables take long, and
 * they are also read as a rank ends. Each call reads at least one, so no number of ranks exceeds
 * the quota. */
static bool read_ranks(struct part *part, uint64_t now_ns, enum read_scope scope,
                       enum rank_depth depth, enum part_urgency urgency)
{
    const bool sweeps = scope == READ_ALL && depth == RANK_TABLES;
    const bool may_wait = urgency == PART_WHEN_DUE;
    for (size_t i = sweeps && may_wait ? part->swept_count : 0; i < part->rank_count; i++) {
        struct rank *rank = part->ranks[i];
        if (!rank_is_live(rank) || (scope == READ_NEEDED && !rank_needs_reading(rank)))
            continue;
        rank_read(rank, depth);
        if (rank_has_new_stall(rank))
            note_change(part, now_ns);
        if (!rank_is_live(rank)) {
            part->live_count--;
            tracing_note_end(&part->tracing, false);
            note_change(part, now_ns);
        }
        if (may_wait && (sweeps || !rank_is_live(rank)) && user_quota_must_wait(rank->quota)) {
            part->swept_count = sweeps ? i + 1 : part->swept_count;
            return false;
        }
    }
    part->swept_count = sweeps ? 0 : part->swept_count;
    follow_window(part, now_ns, scope == READ_ALL);
    return true;
}

static struct record_source source_at(struct part *part, uint64_t at_ns)
{
    part->written_age_ns =
        max_u64(part->written_age_ns, saturating_between(part->origin_ns, at_ns));
    return (struct record_source){.ranks = part->ranks,
                                  .rank_count = part->rank_count,
                                  .traffic = &part->traffic,
                                  .origin_ns = part->origin_ns,
                                  .age_ns = part->written_age_ns,
                                  .start_unix_ns = part->origin_ns + part->unix_offset_ns,
                                  .node = part->writer.services->node,
                                  .topology = part->writer.services->topology,
                                  .user = part->user,
                                  .node_shared = part->node_shared};
}

static bool write_state(struct part *part, const struct record_source *source, enum frame_kind kind,
                        enum byte_cap_claim claim)
{
    const enum write_outcome outcome =
        record_writer_write_state(&part->writer, source, kind, claim);
    if (outcome == WRITE_KEPT && kind == FRAME_DETAIL) {
        part->changed = false;
        part->detailed_count = part->rank_count;
    }
    part->changed |= outcome == WRITE_LOST;
    return outcome != WRITE_NO_ROOM;
}

/* Records are put off while the part is spending its byte cap too fast. When it can put them off no
 * longer without looking silent, and has no room, its ranks stop. */
static bool report_collecting(struct part *part, const struct record_source *source,
                              uint64_t now_ns, enum frame_kind kind, bool urgent)
{
    const bool overdue = now_ns >= part->heard_ns + LONGEST_QUIET_NS;
    if (!overdue && !urgent &&
        byte_cap_is_ahead(&part->writer.cap, source, saturating_between(part->start_ns, now_ns))) {
        part->paced = true;
        return false;
    }
    const enum byte_cap_claim claim = urgent ? BYTE_CAP_CLOSING : BYTE_CAP_ROUTINE;
    if (write_state(part, source, kind, claim) ||
        (overdue && kind == FRAME_DETAIL && !part->changed &&
         write_state(part, source, FRAME_TOTALS, claim))) {
        record_writer_write_timeline(&part->writer, source, &part->timeline, claim);
        return true;
    }
    for (size_t i = 0; overdue && i < part->rank_count; i++)
        rank_stop(part->ranks[i], SEGMENT_CAP_BYTES, 0);
    return false;
}

/* Before the window, in a long pause and after a cap only changes are recorded. */
static void report_idle(struct part *part, const struct record_source *source, bool urgent)
{
    if (part->changed && write_state(part, source, FRAME_DETAIL, BYTE_CAP_CLOSING))
        record_writer_write_timeline(&part->writer, source, &part->timeline, BYTE_CAP_CLOSING);
    else if (part->detailed_count > 0)
        record_writer_idle_totals(&part->writer, source, urgent);
}

static size_t cells_of(const struct part *part)
{
    size_t cells = 0;
    for (size_t i = 0; i < part->rank_count; i++)
        cells += part->ranks[i]->calls.cells.used;
    return cells;
}

static void report(struct part *part, uint64_t now_ns, bool detail, bool urgent)
{
    const struct record_source source = source_at(part, now_ns);
    const uint64_t age_ns = saturating_between(part->start_ns, now_ns);
    for (size_t i = 0; i < part->rank_count; i++)
        rank_renew(part->ranks[i]);
    const bool idle = windows_of(part->ranks, part->rank_count).is_idle;
    part->totals_due_ns =
        now_ns + schedule_totals_gap_ns(idle ? source.age_ns : age_ns, ranks_expected_of(part));
    const bool spared =
        !detail && schedule_skips_totals(age_ns, saturating_between(part->heard_ns, now_ns),
                                         saturating_between(now_ns, part->detail_due_ns),
                                         ranks_expected_of(part));
    if (idle) {
        report_idle(part, &source, urgent);
        part->heard_ns = now_ns;
    } else if (!spared && report_collecting(part, &source, now_ns,
                                            detail ? FRAME_DETAIL : FRAME_TOTALS, urgent)) {
        part->heard_ns = now_ns;
        if (detail)
            part->detail_due_ns =
                now_ns + max_u64(schedule_detail_gap_ns(age_ns, ranks_expected_of(part)),
                                 crowding_detail_gap_ns(age_ns, cells_of(part)));
    }
}

/* False if the user's quota puts off the rest of its trace, which comes before the last record. */
static bool finish(struct part *part, uint64_t now_ns, enum part_urgency urgency)
{
    uint64_t end_ns = part->origin_ns;
    for (size_t i = 0; i < part->rank_count; i++)
        end_ns = max_u64(end_ns, part->ranks[i]->init_end_ns + part->ranks[i]->since_init_ns);
    const struct record_source source = source_at(part, end_ns);
    if (part->writer.sequence == 0 && !tracing_is_idle(&part->tracing))
        write_state(part, &source, FRAME_DETAIL, BYTE_CAP_ROUTINE);
    tracing_note_end(&part->tracing, true);
    if (tracing_advance(&part->tracing, now_ns, true) != UINT64_MAX && urgency == PART_WHEN_DUE)
        return false;
    record_writer_finish(&part->writer, &source, &part->timeline,
                         part->detailed_count == part->rank_count);
    return true;
}

/* Ranks that were offered only as they ended, to an agent that came late, arrive one by one. */
static bool awaits_ranks(const struct part *part, uint64_t now_ns)
{
    return part->writer.sequence == 0 && part->rank_count < ranks_expected_of(part) &&
           now_ns < part->totals_due_ns;
}

static uint64_t next_due_ns(const struct part *part)
{
    uint64_t due_ns =
        min_u64(part->totals_due_ns, windows_of(part->ranks, part->rank_count).next_edge_ns);
    for (size_t i = 0; i < part->rank_count; i++)
        due_ns =
            min_u64(due_ns, min_u64(part->ranks[i]->rings_due_ns, part->ranks[i]->look_due_ns));
    return due_ns;
}

uint64_t part_advance(struct part *part, uint64_t now_ns, enum part_urgency urgency)
{
    const bool staggered = part->swept_count > 0;
    if (!read_ranks(part, now_ns, READ_NEEDED, staggered ? RANK_TABLES : RANK_TOTALS, urgency))
        return now_ns;
    const bool urgent =
        urgency == PART_DETAIL_NOW || (urgency == PART_CHANGES_NOW && part->changed);
    const bool point = part->window_is_open && now_ns >= part->point_due_ns;
    const bool totals = urgent || now_ns >= part->totals_due_ns;
    const bool detail = totals && (urgent || part->changed || now_ns >= part->detail_due_ns);
    const bool edge = now_ns >= windows_of(part->ranks, part->rank_count).next_edge_ns;
    const enum rank_depth depth = detail           ? RANK_TABLES
                                  : totals || edge ? RANK_TOTALS
                                                   : RANK_PROGRESS;
    const bool slice = slice_is_due(part, now_ns);
    const enum read_scope scope = point || totals || edge ? READ_ALL : READ_RANKS;
    if (part->live_count > 0 && (slice || scope == READ_ALL) &&
        !read_ranks(part, now_ns, scope, depth, urgency))
        return now_ns;
    if (user_quota_is_exceeded(part->ranks[0]->quota))
        return now_ns; /* the readings were cut short */
    if (part->live_count == 0) {
        if (urgency == PART_WHEN_DUE && awaits_ranks(part, now_ns))
            return part->totals_due_ns;
        return finish(part, now_ns, urgency) ? PART_OVER : now_ns;
    }
    if (slice && part->window_is_open && !staggered)
        add_slice(part, now_ns);
    if (point && part->window_is_open && !staggered)
        add_due_point(part, now_ns);
    /* If this reading found a change, the record waits for a reading that includes the tables. */
    if (totals && (detail || !part->changed))
        report(part, now_ns, detail, urgency == PART_DETAIL_NOW);
    /* Ranks that were read at different times look out of balance, until the next totals. */
    if (staggered && now_ns < part->detail_due_ns)
        part->totals_due_ns = now_ns;
    const uint64_t due_ns = min_u64(
        next_due_ns(part), tracing_advance(&part->tracing, now_ns, urgency == PART_DETAIL_NOW));
    const uint64_t mark_ns = part->slice_due_ns ? part->slice_due_ns : part->point_due_ns;
    const uint64_t planned_ns = part->window_is_open ? min_u64(due_ns, mark_ns) : due_ns;
    for (size_t i = 0; i < part->rank_count; i++)
        part->ranks[i]->planned_ns = planned_ns;
    return planned_ns;
}
