#include "aggregatord/api/run_report.h"

#include "aggregatord/analysis/views/view.h"
#include "aggregatord/store/runs/stored_replay.h"
#include "aggregatord/store/runs/thinning.h"
#include "aggregatord/store/traces/stored_trace.h"
#include "common/sentence.h"

#include <string.h>

struct lookup {
    const struct reader *reader;
    struct catalog_entry *entry;
    const struct report_request *request;
    enum thinned thinned;
    uint64_t views;
    bool is_open_ended;
    bool unlike_stored; /* it asks for the estimate, and the stored reports may be from a trace */
};

/* A trace of this size is replayed in a few tenths of a second. */
enum { QUICK_TRACE_BYTES = 2 * 1024 * 1024 };

/* Returns a trace that is still to be replayed. A daemon leaves a long one to its summariser. */
static struct trace_reader *find_replay(const struct lookup *lookup, struct run *run)
{
    struct database *database = lookup->reader->database;
    const int64_t id = lookup->entry->id;
    struct run_trace *trace = run_trace(run);
    if (lookup->request->estimate || lookup->request->region ||
        (lookup->entry->settled && (trace->replayed = stored_replay_read(database, id))))
        return NULL;
    const uint64_t bytes = stored_trace_bytes(database, id);
    if (bytes == 0)
        return NULL;
    if (load_is_live(lookup->reader, id))
        error_describe(&trace->why_not,
                       "it is still running; 'aggctl trace' shows the trace so far");
    else if (bytes > QUICK_TRACE_BYTES && !lookup->request->may_take_long)
        error_describe(&trace->why_not, "the aggregator has not replayed it yet");
    else
        return stored_replay_open(database, id, run);
    return NULL;
}

static enum report_status load_and_build(const struct lookup *lookup,
                                         const struct report_request *request, bool with_timeline,
                                         json_t **report, struct error *err)
{
    struct run *run = load_run(lookup->reader, lookup->entry->id,
                               (with_timeline ? LOAD_TIMELINE : 0) |
                                   (report_needs_breakdowns(request) ? LOAD_BREAKDOWNS : 0));
    if (!run)
        return REPORT_FAILED;
    catalog_refresh(lookup->reader, lookup->entry, run);
    struct trace_reader *trace = find_replay(lookup, run);
    /* A long read transaction holds up checkpoints, but a stored report must be read in this one.
     */
    if (!lookup->entry->settled || lookup->thinned == THINNED_NOT)
        database_renew_reading(lookup->reader->database);
    stored_replay_work_out(trace, run);
    const enum report_status status = report_build(run, request, report, err);
    run_destroy(run);
    return status;
}

/* `aggctl top` asks for the hang at each refresh, and the timeline is large. It is needed only for
 * its ports, which may rule out a long transfer. */
static enum report_status from_records(const struct lookup *lookup,
                                       const struct report_request *request, json_t **report,
                                       struct error *err)
{
    const bool with_timeline = report_needs_timeline(request);
    const enum report_status status = load_and_build(lookup, request, with_timeline, report, err);
    if (status != REPORT_DONE || with_timeline ||
        !json_is_true(json_object_get(json_object_get(*report, "hang"), "may_be_transfer")))
        return status;
    json_decref(*report);
    *report = NULL;
    return load_and_build(lookup, request, true, report, err);
}

/* The views that the stored reports can answer. Cut tables serve only once the records are gone. */
static uint64_t stored_views(enum thinned thinned)
{
    return views_kept(KEPT_WITH_SUMMARY) | views_kept(KEPT_WITH_NODES) |
           (thinned == THINNED_TO_SUMMARY ? views_kept(KEPT_TOP_ROWS) : 0);
}

static json_t *from_stored_reports(const struct lookup *lookup)
{
    const uint64_t wanted = lookup->views & stored_views(lookup->thinned);
    json_t *report = json_object();
    for (enum document_view view = 0; view < STORED_REPORT_KINDS; view++)
        if (wanted & stored_report_views(view) &&
            json_object_update_missing_new(
                report, stored_report_read(lookup->reader->database, lookup->entry->id, view)) !=
                0) {
            json_decref(report);
            return NULL;
        }
    views_remove(report, ~wanted, wanted);
    return report;
}

/* A report that an earlier version stored lacks the views that are newer. */
static bool has_views(const json_t *report, uint64_t set)
{
    for (size_t v = 0; views[v]; v++)
        if (set & view_bit(v) &&
            !json_object_getn(report, views[v]->keys, strcspn(views[v]->keys, " ")))
            return false;
    return true;
}

/* The stored reports' figures win, since they were worked out with the timeline. */
static enum report_status from_store(const struct lookup *lookup, json_t **report,
                                     struct error *err)
{
    const uint64_t answerable = stored_views(lookup->thinned);
    const bool stored = lookup->entry->settled && !report_is_filtered(lookup->request) &&
                        !lookup->unlike_stored && lookup->views & answerable;
    const bool has_records = lookup->thinned < THINNED_TO_SUMMARY;
    if (stored && (!has_records || !(lookup->views & ~answerable))) {
        *report = from_stored_reports(lookup);
        if (!*report || !has_records || has_views(*report, lookup->views))
            return *report ? REPORT_DONE : REPORT_FAILED;
        json_decref(*report);
        *report = NULL;
    }
    const enum report_status status = from_records(lookup, lookup->request, report, err);
    if (status != REPORT_DONE || !stored || lookup->thinned == THINNED_NOT)
        return status;
    return json_object_update_new(*report, from_stored_reports(lookup)) == 0 ? REPORT_DONE
                                                                             : REPORT_FAILED;
}

/* NULL if the request can be met. "all" means all that is left. */
static const char *unanswerable(const struct lookup *lookup)
{
    const bool has_tables = lookup->thinned == THINNED_TIMELINE;
    const uint64_t left =
        has_tables ? ~views_kept(KEPT_WITH_TIMELINE) : stored_views(lookup->thinned);
    if (!lookup->is_open_ended && lookup->views & ~left)
        return "view";
    if (lookup->unlike_stored && (!has_tables || views_needs(lookup->views) & NEEDS_TIMELINE))
        return "estimate";
    const bool lacks_timeline =
        report_needs_timeline(lookup->request) && views_needs(lookup->views) & NEEDS_TIMELINE;
    if (report_is_filtered(lookup->request) && (!has_tables || lacks_timeline))
        return has_tables ? "view with a filter" : "filter";
    return NULL;
}

static void add_names(struct sentence *sentence, uint64_t set)
{
    for (size_t v = 0, said = 0; views[v]; v++)
        if (set & view_bit(v))
            sentence_add(sentence, "%s%s",
                         sentence_joint(said++, (size_t)__builtin_popcountll(set)), views[v]->name);
}

static struct sentence say_what_remains(enum thinned thinned)
{
    if (thinned == THINNED_TIMELINE)
        return (struct sentence){"the other views remain"};
    struct sentence left = {"the views "};
    add_names(&left, stored_views(THINNED_NOT));
    sentence_add(&left, " remain, and the top rows of ");
    add_names(&left, views_kept(KEPT_TOP_ROWS));
    return left;
}

static enum report_status report_thinned(const struct lookup *lookup, json_t **report,
                                         struct error *err)
{
    const char *lost =
        lookup->thinned == THINNED_TIMELINE ? "timeline was" : "timeline and per-rank tables were";
    const struct sentence left = say_what_remains(lookup->thinned);
    const char *refused = unanswerable(lookup);
    if (refused) {
        error_describe(err,
                       "this run's %s deleted to keep the store within its size, so that %s cannot "
                       "be given; %s, for the whole run",
                       lost, refused, left.text);
        return REPORT_NO_MATCH;
    }
    const enum report_status status = from_store(lookup, report, err);
    if (status != REPORT_DONE)
        return status;
    views_remove(*report, views_kept(KEPT_WITH_TIMELINE), 0);
    json_t *note = json_sprintf("This run's %s deleted to keep the store within its size; %s.",
                                lost, left.text);
    return json_array_append_new(json_object_get(*report, "notes"), note) == 0 ? REPORT_DONE
                                                                               : REPORT_FAILED;
}

enum report_status run_report_build(const struct reader *reader, struct catalog_entry *entry,
                                    const struct report_request *request, json_t **report,
                                    struct error *err)
{
    struct lookup lookup = {reader, entry, request,
                            .thinned = thinning_of(reader->database, entry->id)};
    lookup.views = report_views(request, &lookup.is_open_ended);
    lookup.unlike_stored = request->estimate && stored_replay_exists(reader->database, entry->id);
    *report = NULL;
    error_describe(err, "out of memory");
    if (lookup.thinned > THINNED_TO_SUMMARY)
        return REPORT_FAILED;
    const enum report_status status = lookup.thinned == THINNED_NOT
                                          ? from_store(&lookup, report, err)
                                          : report_thinned(&lookup, report, err);
    if (status != REPORT_DONE) {
        json_decref(*report);
        *report = NULL;
    }
    return status;
}
