#include "aggregatord/api/run_report.h"

#include "aggregatord/store/runs/stored_reports.h"
#include "aggregatord/store/runs/thinning.h"
#include "common/text.h"
#include "proto/limits.h"

#include <string.h>
#include <strings.h>

enum view {
    SUMMARY,
    FUNCTIONS,
    PROGRAMS,
    INTERCONNECTS,
    REGIONS,
    HANG,
    LATE_RANKS,
    NODES,
    RANKS,
    PEERS,
    SITES,
    SIZES,
    COMMUNICATORS,
    COUNTERS,
    HOTSPOTS,
    MATRIX,
    TIMELINE,
    OTHER
};

/* Sets of views. */
enum {
    IN_SUMMARY = 1 << SUMMARY | 1 << FUNCTIONS | 1 << PROGRAMS | 1 << INTERCONNECTS | 1 << REGIONS |
                 1 << HANG | 1 << LATE_RANKS,
    OF_TIMELINE =
        1 << SUMMARY | 1 << INTERCONNECTS | 1 << TIMELINE, /* they say little without it */
    IN_DOCUMENTS = IN_SUMMARY | 1 << NODES,
    IN_TABLES = 1 << RANKS | 1 << PEERS | 1 << SITES | 1 << SIZES | 1 << COMMUNICATORS |
                1 << COUNTERS | 1 << HOTSPOTS | 1 << MATRIX,
    EVERY_VIEW = (1 << (OTHER + 1)) - 1,
};

static const char *const view_names[] = {
    "summary",       "functions", "programs", "interconnects", "regions", "hang",
    "late-ranks",    "nodes",     "ranks",    "peers",         "sites",   "sizes",
    "communicators", "counters",  "hotspots", "matrix",        "timeline"};

/* The keys of the summary's document that only one view has. */
static const struct {
    enum view view;
    const char *key;
} summary_keys[] = {
    {SUMMARY, "summary"},
    {SUMMARY, "findings"},
    {SUMMARY, "outlier_ranks"},
    {SUMMARY, "outlier_nodes"},
    {FUNCTIONS, "functions"},
    {PROGRAMS, "programs"},
    {PROGRAMS, "program_peers"},
    {INTERCONNECTS, "interconnects"},
    {REGIONS, "regions"},
    {HANG, "hang"},
    {LATE_RANKS, "late_ranks"},
    {LATE_RANKS, "late_ranks_left_out"},
    {SITES, "sites"},
    {SITES, "sites_left_out"},
    {SITES, "sites_rest"},
    {SITES, "breakdown_ranks"},
};

static const struct loss {
    const char *what;
    const char *left;
} losses[] = {
    [THINNED_TIMELINE] = {"timeline was", "the other views remain"},
    [THINNED_TO_SUMMARY] = {"timeline and per-rank tables were",
                            "the views summary, functions, programs, interconnects, regions "
                            "and nodes remain, and the top rows of sites"},
};

struct lookup {
    const struct reader *reader;
    struct entry *entry;
    const struct report_request *request;
    unsigned views;
    enum thinned thinned;
};

static unsigned views_named(const char *name)
{
    if (strcasecmp(name, "all") == 0 || strcasecmp(name, "page") == 0)
        return EVERY_VIEW;
    enum view view = SUMMARY;
    while (view < OTHER && strcasecmp(name, view_names[view]) != 0)
        view++;
    return view == SUMMARY ? IN_SUMMARY : 1U << view;
}

static unsigned views_of(const struct report_request *request)
{
    char buffer[LIMIT_TEXT_BYTES];
    text_to_utf8(request->view ? request->view : view_names[SUMMARY], buffer, sizeof buffer);
    unsigned views = 0;
    for (char *rest = buffer; rest;)
        views |= views_named(text_trim(strsep(&rest, ",")));
    return views;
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
    if (!lookup->entry->settled || lookup->thinned == THINNED_NOT) /* no document is read after */
        database_renew_reading(lookup->reader->database);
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

/* Of the views asked for. The stored sites are only the top ones, so they are a last resort. */
static unsigned stored_views(const struct lookup *lookup)
{
    const unsigned sites = lookup->thinned == THINNED_TO_SUMMARY ? 1U << SITES : 0;
    return lookup->views & (IN_DOCUMENTS | sites);
}

static json_t *from_documents(const struct lookup *lookup)
{
    struct database *database = lookup->reader->database;
    const int64_t id = lookup->entry->id;
    const unsigned views = stored_views(lookup);
    if (views == 1U << NODES)
        return document_read(database, id, DOCUMENT_NODES);
    json_t *report = document_read(database, id, DOCUMENT_SUMMARY);
    for (size_t i = 0; i < sizeof summary_keys / sizeof *summary_keys; i++)
        if (!(views & 1U << summary_keys[i].view))
            json_object_del(report, summary_keys[i].key);
    if ((views & 1U << NODES) &&
        json_object_update_missing_new(report, document_read(database, id, DOCUMENT_NODES)) != 0) {
        json_decref(report);
        return NULL;
    }
    return report;
}

/* The documents' figures win, since they were worked out with the timeline. */
static enum report_status put_together(const struct lookup *lookup, json_t **report,
                                       struct error *err)
{
    const bool stored =
        lookup->entry->settled && !report_is_filtered(lookup->request) && stored_views(lookup);
    const bool enough =
        !(lookup->views & ~(unsigned)IN_DOCUMENTS) || lookup->thinned == THINNED_TO_SUMMARY;
    if (!stored || !enough) {
        const enum report_status status = from_records(lookup, lookup->request, report, err);
        if (status != REPORT_DONE || !stored || lookup->thinned == THINNED_NOT)
            return status;
    }
    json_t *documents = from_documents(lookup);
    if (!*report) {
        *report = documents;
        return documents ? REPORT_DONE : REPORT_FAILED;
    }
    return json_object_update_new(*report, documents) == 0 ? REPORT_DONE : REPORT_FAILED;
}

/* NULL if the request can be met. "all" means all that is left. */
static const char *unanswerable(const struct lookup *lookup)
{
    const bool has_tables = lookup->thinned == THINNED_TIMELINE;
    const unsigned left = IN_DOCUMENTS | (has_tables ? IN_TABLES : 1 << SITES);
    if (lookup->views != EVERY_VIEW && (lookup->views & ~left))
        return "view";
    if (report_is_filtered(lookup->request) &&
        (!has_tables || (report_needs_timeline(lookup->request) && (lookup->views & OF_TIMELINE))))
        return has_tables ? "view with a filter" : "filter";
    return NULL;
}

static enum report_status report_thinned(const struct lookup *lookup, json_t **report,
                                         struct error *err)
{
    const struct loss *loss = &losses[lookup->thinned];
    const char *refused = unanswerable(lookup);
    if (refused) {
        error_describe(err,
                       "this run's %s deleted to keep the store within its size, so that %s cannot "
                       "be given; %s, for the whole run",
                       loss->what, refused, loss->left);
        return REPORT_NO_MATCH;
    }
    const enum report_status status = put_together(lookup, report, err);
    if (status != REPORT_DONE)
        return status;
    static const char *const over_time[] = {"timeline", "heatmap", "throughput", "node_throughput"};
    for (size_t i = 0; i < sizeof over_time / sizeof *over_time; i++)
        json_object_del(*report, over_time[i]);
    json_t *note = json_sprintf("This run's %s deleted to keep the store within its size; %s.",
                                loss->what, loss->left);
    return json_array_append_new(json_object_get(*report, "notes"), note) == 0 ? REPORT_DONE
                                                                               : REPORT_FAILED;
}

enum report_status run_report_build(const struct reader *reader, struct entry *entry,
                                    const struct report_request *request, json_t **report,
                                    struct error *err)
{
    const struct lookup lookup = {reader, entry, request, views_of(request),
                                  thinning_of(reader->database, entry->id)};
    *report = NULL;
    error_describe(err, "out of memory");
    if (lookup.thinned > THINNED_TO_SUMMARY)
        return REPORT_FAILED;
    const enum report_status status = lookup.thinned == THINNED_NOT
                                          ? put_together(&lookup, report, err)
                                          : report_thinned(&lookup, report, err);
    if (status != REPORT_DONE) {
        json_decref(*report);
        *report = NULL;
    }
    return status;
}
