/* trace.c - the view of what only a trace tells: time by peer, and messages never received. */
#include "aggregatord/analysis/views/trace.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/notes/trace.h"
#include "aggregatord/analysis/views/rows.h"
#include "proto/ids.h"

enum { ROWS_MOST = 10000 };

json_t *replayed_json(const struct replayed *replayed)
{
    const struct replayed_totals *totals = &replayed->totals;
    uint64_t gaps = 0;
    for (size_t cause = 0; cause < TRACE_GAP_CAUSE_COUNT; cause++)
        gaps += totals->gaps[cause];
    json_t *notes = json_array();
    if (notes && notes_add_replay(notes, replayed) != 0) {
        json_decref(notes);
        return NULL;
    }
    return OBJECT(
        {"ranks", count(replayed->rank_count)}, {"whole_ranks", count(totals->whole_ranks)},
        {"span_s", real(seconds_of(totals->span_ns))}, {"bytes", count(totals->bytes)},
        {"events", count(totals->events)}, {"calls", count(totals->calls)}, {"gaps", count(gaps)},
        {"lost_events", count(totals->lost_events)}, {"damaged", count(totals->damaged)},
        {"matched_messages", count(totals->matched_messages)},
        {"unmatched_sends", count(totals->unmatched_sends)},
        {"unmatched_receives", count(totals->unmatched_receives)},
        {"unreceived_messages", count(totals->unreceived_messages)},
        {"matched_collectives", count(totals->matched_collectives)},
        {"unmatched_collectives", count(totals->unmatched_collectives)},
        {"pushed_calls", count(totals->pushed_calls)},
        {"clock_error_s", real(totals->clock_error_s)}, {"coarse_s", real(totals->coarse_s)},
        {"notes", notes});
}

// clang-format off
#define PEER_TIME_COLUMNS(X)                                                              \
    X("rank", count(row->rank), "Rank", UNIT_NUMBER),                                     \
    X("peer", row->peer < 0 ? json_null() : count((uint32_t)row->peer), "Peer", UNIT_NUMBER), \
    X("time_s", real(time_split_sum(row->split)), "Time", UNIT_SECONDS),                  \
    SPLIT_COLUMNS(X, row->split),                                                         \
    X("caused_wait_s", real(row->caused_wait_s), "Caused by peer", UNIT_SECONDS),         \
    X("held_up_s", real(row->held_up_s), "Held others up", UNIT_SECONDS, SHOW_IF_NONZERO)

#define UNRECEIVED_COLUMNS(X)                                                       \
    X("rank", count(row->rank), "From", UNIT_NUMBER),                               \
    X("peer", count(row->peer), "To", UNIT_NUMBER),                                 \
    X("tag", row->tag < 0 ? json_null() : count((uint32_t)row->tag), "Tag", UNIT_NUMBER), \
    X("messages", count(row->messages), "Messages", UNIT_COUNT),                    \
    X("bytes", count(row->bytes), "Bytes", UNIT_BYTES),                             \
    X("function", row->function ? text(function_row(row->function).name) : json_null(), \
      "Function", UNIT_ID),                                                         \
    X("communicator", text(communicator), "Communicator", UNIT_ID),                 \
    X("communicator_id", communicator_id(row->communicator)),                       \
    PLACE_COLUMNS(X, module.path, module.build_id, row->offset)
// clang-format on

struct listing {
    const struct figures *figures;
    const void **rows;
    size_t count;
};

static json_t *peer_time_json(const void *context, size_t index)
{
    const struct replayed_peer *row = ((const struct listing *)context)->rows[index];
    return OBJECT(PEER_TIME_COLUMNS(AS_FIELD));
}

static json_t *unreceived_json(const void *context, size_t index)
{
    const struct listing *listing = context;
    const struct replayed_unreceived *row = listing->rows[index];
    const Wire__Detail *detail =
        part_rank_detail(figures_find_rank(listing->figures, row->rank)->member);
    const Wire__Modules *modules = detail->modules;
    const Wire__Communicators *named = detail->communicators;
    const char *communicator = NULL;
    for (size_t c = 0; named && c < named->n_id; c++)
        if (named->id[c] == row->communicator && *named->name[c])
            communicator = named->name[c];
    struct {
        const char *path, *build_id;
    } module = {0};
    for (size_t m = 0; modules && m < modules->n_path && !module.path; m++)
        if (id_of_module(modules->path[m], modules->build_id[m]) == row->module) {
            module.path = modules->path[m];
            module.build_id = *modules->build_id[m] ? modules->build_id[m] : NULL;
        }
    return OBJECT(UNRECEIVED_COLUMNS(AS_FIELD));
}

static int most_time_first(const void *left, const void *right)
{
    const struct replayed_peer *a = *(void *const *)left, *b = *(void *const *)right;
    const double a_s = fmax(time_split_sum(a->split), a->caused_wait_s);
    const double b_s = fmax(time_split_sum(b->split), b->caused_wait_s);
    return a_s != b_s ? ORDER(b_s, a_s) : ORDER(a, b);
}

static int most_messages_first(const void *left, const void *right)
{
    const struct replayed_unreceived *a = *(void *const *)left, *b = *(void *const *)right;
    return a->messages != b->messages ? ORDER(b->messages, a->messages) : ORDER(a, b);
}

/* Each row begins with its rank. */
static json_t *list_rows(const struct figures *figures, const void *rows, size_t total,
                         size_t bytes, int (*compare)(const void *, const void *),
                         json_t *(*row_json)(const void *, size_t), size_t *left_out)
{
    struct listing listing = {figures, calloc(total + 1, sizeof(void *)), 0};
    if (!listing.rows)
        return NULL;
    for (size_t i = 0; i < total; i++) {
        const void *row = (const char *)rows + i * bytes;
        if (figures_find_rank(figures, *(const uint32_t *)row))
            listing.rows[listing.count++] = row;
    }
    qsort((void *)listing.rows, listing.count, sizeof(void *), compare);
    *left_out = saturating_between(ROWS_MOST, listing.count);
    json_t *array = array_of(&listing, listing.count - *left_out, row_json);
    free((void *)listing.rows);
    return array;
}

static json_t *build_trace(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    const struct replayed *any = figures->trace->replayed, *used = figures->waits.replayed;
    json_t *peers = json_null(), *unreceived = json_null();
    size_t peers_left_out = 0, unreceived_left_out = 0;
    if (used) {
        peers = list_rows(figures, used->peers, used->peer_count, sizeof *used->peers,
                          most_time_first, peer_time_json, &peers_left_out);
        unreceived =
            list_rows(figures, used->unreceived, used->unreceived_count, sizeof *used->unreceived,
                      most_messages_first, unreceived_json, &unreceived_left_out);
    }
    return OBJECT({"trace", any ? replayed_json(any) : json_null()}, {"peer_times", peers},
                  {"peer_times_left_out", used ? count(peers_left_out) : json_null()},
                  {"unreceived", unreceived},
                  {"unreceived_left_out", used ? count(unreceived_left_out) : json_null()});
}

// clang-format off
#define UNRECEIVED_SHOWN                                                                          \
    COLUMNS(COLUMN("rank", "From", UNIT_NUMBER), COLUMN("peer", "To", UNIT_NUMBER),               \
            COLUMN("tag", "Tag", UNIT_NUMBER), COLUMN("messages", "Messages", UNIT_COUNT),        \
            COLUMN("bytes", "Bytes", UNIT_BYTES), COLUMN("function", "Function", UNIT_ID),        \
            COLUMN("=place", "Place"), COLUMN("=call_communicator", "Communicator"))

const struct view trace_view = {
    "trace", "trace peer_times peer_times_left_out unreceived unreceived_left_out", build_trace,
    .needs = NEEDS_BREAKDOWNS, .in_page = true, .whole_run_only = true,
    .tables = VIEW_TABLES({
        "peer-times", COLUMNS(PEER_TIME_COLUMNS(AS_COLUMN)), .key = "peer_times",
        .text = {.caption = "MPI time by the peer that it depended on, from the trace",
                 .if_null = "Time by peer needs a trace of the whole run (--trace)."},
        .page = {"Time by peer", "From the trace.", .barred_key = "time_s"}}, {
        "unreceived", COLUMNS(UNRECEIVED_COLUMNS(AS_COLUMN)),
        .text = {.caption = "Messages that were never received", UNRECEIVED_SHOWN,
                 .if_null = "Only a trace of the whole run (--trace) shows such messages."},
        .page = {"Messages never received", "From the trace.", .columns = UNRECEIVED_SHOWN}}),
};
// clang-format on
