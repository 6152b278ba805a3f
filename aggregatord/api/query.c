/* query.c - /v1/query and /v1/project: choose the job, then its run, and add what the store knows
 * to the report. */
#include "aggregatord/api/routes.h"

#include "aggregatord/api/project.h"
#include "aggregatord/api/run_report.h"
#include "common/text.h"
#include "proto/batch.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <time.h>

enum { RUN_LIST_ROWS = 100 };

static const struct order by_number = {"run", false};
static const struct order latest_first = {"started_unix_s", true};

struct query {
    const struct api_context *api;
    struct report_request request;
    struct what_if *what_if; /* NULL but for a projection */
    struct selection selection;
    uint64_t run; /* 0 to choose one */
    struct catalog_entries latest;
    struct catalog_entries candidates;
    struct catalog_entries listed; /* the first of the job's runs */
    uint64_t runs;                 /* how many it has */
};

static int read_query(struct query *query, struct parameters *parameters, struct error *err)
{
    query->request = (struct report_request){
        .view = parameters_text(parameters, "view"),
        .ranks = parameters_text(parameters, "ranks"),
        .node = parameters_text(parameters, "node"),
        .program = parameters_text(parameters, "program"),
        .region = parameters_text(parameters, "region"),
        .may_take_long = !query->api->agents,
    };
    size_t estimate = 0;
    if (parameters_choice(parameters, "estimate",
                          (const char *const[]){"0", "1", "false", "true", NULL}, &estimate,
                          err) != 0)
        return -1;
    query->request.estimate = estimate % 2;
    if (parameters_count(parameters, "run", &query->run, err) != 0 ||
        parameters_id(parameters, "invocation", &query->selection.invocation, err) != 0)
        return -1;
    if (query->run == 0 && parameters_text(parameters, "run"))
        return error_set(err, "there is no run 0; runs count from 1");
    return query->what_if ? project_read(query->what_if, parameters, err)
                          : report_check(&query->request, err);
}

static const char *text_of(const struct catalog_entry *entry, const char *key)
{
    const char *text = json_string_value(json_object_get(entry->row, key));
    return text ? text : "";
}

static uint64_t number_of(const struct catalog_entry *entry)
{
    return (uint64_t)json_integer_value(json_object_get(entry->row, "run"));
}

/* Once any run has been deleted, adds to a refusal how far back the store goes. */
static void mention_expiry(struct database *database, struct api_reply *reply)
{
    if (catalog_runs_deleted(database) == 0)
        return;
    const double reach_unix_s = catalog_reach_unix_s(database, THINNED_TO_SUMMARY);
    char reach[128] = "has no run left";
    struct tm date;
    if (isfinite(reach_unix_s) && localtime_r(&(time_t){(time_t)reach_unix_s}, &date))
        strftime(reach, sizeof reach,
                 "goes back to %Y-%m-%d %H:%M %Z, and less far for the users who hold the most",
                 &date);
    error_describe(&reply->refusal, "%s. It may have expired: the store %s", reply->refusal.text,
                   reach);
}

static void refuse_job(const struct api_context *api, const char *job, struct api_reply *reply)
{
    char word[PATH_MAX];
    if (api->agents)
        reply_refuse(reply, STATUS_NOT_FOUND, "there is no job '%.200s'; 'aggctl jobs' lists them",
                     job);
    else
        reply_refuse(reply, STATUS_NOT_FOUND,
                     "there is no job '%.200s' in %s; 'aggctl jobs --from %s' lists them", job,
                     api->path, text_to_shell_word(api->path, word, sizeof word));
    mention_expiry(api->reader.database, reply);
}

static bool choose_latest_job(struct query *query, struct api_reply *reply)
{
    const struct api_context *api = query->api;
    struct selection *selection = &query->selection;
    selection->by_uid = api->caller.is_user;
    selection->uid = api->caller.viewer.uid;
    catalog_list(api->reader.database, selection, &latest_first, 1, &query->latest);
    if (query->latest.count > 0)
        selection->job = text_of(&query->latest.items[0], "job");
    else if (selection->invocation)
        reply_refuse(reply, STATUS_NOT_FOUND, "no run belongs to invocation %" PRIx64,
                     selection->invocation);
    else if (api->caller.viewer.confined)
        reply_refuse(reply, STATUS_NOT_FOUND, "you have no runs yet");
    else if (api->agents)
        reply_refuse(reply, STATUS_NOT_FOUND,
                     "you have no runs yet; name a job, of those that 'aggctl jobs' lists");
    else
        reply_refuse(reply, STATUS_NOT_FOUND, "%s holds no runs yet", api->path);
    return selection->job != NULL;
}

/* A job array's id is also the raw id of one of its tasks. If there is no such task, it means the
 * latest. */
static bool narrow_to_one_job(struct query *query)
{
    struct selection *selection = &query->selection;
    struct selection probe = *selection;
    probe.invocation = 0;
    for (probe.job_key = JOB_BY_ID; probe.job_key <= JOB_BY_ANY_ID; probe.job_key++) {
        catalog_list(query->api->reader.database, &probe,
                     probe.job_key == JOB_BY_ID ? &by_number : &latest_first, 1, &query->latest);
        if (query->latest.count == 0)
            continue;
        selection->raw_job = probe.job_key == JOB_BY_RAW_ID ? probe.job : NULL;
        selection->job = text_of(&query->latest.items[0], "job");
        selection->job_key = JOB_BY_ID;
        return true;
    }
    return false;
}

static bool choose_job(struct query *query, char *typed, struct api_reply *reply)
{
    if (!typed)
        return choose_latest_job(query, reply);
    if (catalog_select_job(query->api->reader.database, typed, &query->selection) &&
        narrow_to_one_job(query))
        return true;
    refuse_job(query->api, typed, reply);
    return false;
}

/* Stored figures tell the largest of the settled runs, but nothing of the others. */
static void list_candidates(struct query *query)
{
    struct database *database = query->api->reader.database;
    struct selection selection = query->selection;
    selection.run = query->run;
    if (selection.run) {
        catalog_list(database, &selection, &by_number, 1, &query->candidates);
        return;
    }
    selection.settled_only = true;
    catalog_list(database, &selection, &(struct order){"rank_seconds", true}, 1,
                 &query->candidates);
    selection.settled_only = false;
    selection.stored_state = run_state_name(RUN_RUNNING);
    catalog_list(database, &selection, &by_number, 0, &query->candidates);
    catalog_sort(&query->candidates, &by_number);
}

/* A lone candidate is not refreshed here, so that its records are loaded only once. */
static struct catalog_entry *choose_run(struct query *query)
{
    list_candidates(query);
    struct catalog_entry *best = NULL;
    for (size_t i = 0; i < query->candidates.count; i++) {
        struct catalog_entry *entry = &query->candidates.items[i];
        if (query->candidates.count > 1)
            catalog_refresh(&query->api->reader, entry, NULL);
        if (!best || entry->rank_seconds >= best->rank_seconds)
            best = entry;
    }
    return best;
}

/* A candidate lends its row, which has been refreshed or will be by the report. */
static void refresh_listed(const struct query *query, struct catalog_entry *entry)
{
    for (size_t i = 0; i < query->candidates.count; i++)
        if (query->candidates.items[i].id == entry->id) {
            json_decref(entry->row);
            entry->row = json_incref(query->candidates.items[i].row);
            return;
        }
    catalog_refresh(&query->api->reader, entry, NULL);
}

static void refuse_run(const struct query *query, struct api_reply *reply)
{
    const size_t runs = query->runs;
    const char *job = query->selection.job;
    struct database *database = query->api->reader.database;
    const struct viewer viewer = query->selection.viewer;
    const uint64_t numbered = (uint64_t)catalog_runs_numbered(database, viewer, job);
    const bool stored = catalog_has_any(
        database, &(struct selection){.viewer = viewer, .job = job, .run = query->run});
    if (!stored && query->run <= numbered)
        reply_refuse(reply, STATUS_NOT_FOUND,
                     "run %" PRIu64 " of job %.200s has expired; 'aggctl jobs' lists those left",
                     query->run, job);
    else if (!stored)
        reply_refuse(reply, STATUS_NOT_FOUND,
                     "job %.200s has %zu run%s, so there is no run %" PRIu64, job, runs,
                     runs == 1 ? "" : "s", query->run);
    else
        reply_refuse(
            reply, STATUS_NOT_FOUND,
            "job %.200s has %zu run%s, but no such run of that %s; 'aggctl jobs' lists them", job,
            runs, runs == 1 ? "" : "s",
            query->selection.step         ? "step"
            : query->selection.raw_job    ? "raw id"
            : query->selection.invocation ? "invocation"
                                          : "user");
}

#define KEY_OF(name) #name,

static int copy_batch(json_t *document, const struct catalog_entry *chosen)
{
    static const char *const keys[] = {BATCH_TEXTS(KEY_OF)};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (json_object_set(document, keys[i], json_object_get(chosen->row, keys[i])) != 0)
            return -1;
    return 0;
}

/* The job and the run's number lead the document. */
static json_t *complete_report(const struct query *query, const struct catalog_entry *chosen,
                               int64_t collected_bytes, json_t *report)
{
    const struct api_context *api = query->api;
    json_t *document = json_pack("{ss sI sI so sI sO}", "job", query->selection.job, "run",
                                 (json_int_t)number_of(chosen), "runs", (json_int_t)query->runs,
                                 "run_list", catalog_to_json(&query->listed), "run_list_left_out",
                                 (json_int_t)(query->runs - query->listed.count), "started_unix_s",
                                 json_object_get(chosen->row, "started_unix_s"));
    if (copy_batch(document, chosen) == 0 && json_object_update_missing(document, report) == 0 &&
        json_object_set_new(json_object_get(document, "coverage"), "collected_bytes",
                            json_integer(collected_bytes)) == 0 &&
        (!api->notes || json_array_extend(json_object_get(document, "notes"), api->notes) == 0))
        return document;
    json_decref(document);
    return NULL;
}

static void report_run(struct query *query, struct catalog_entry *chosen, struct api_reply *reply)
{
    static const enum http_status statuses[] = {
        [REPORT_DONE] = STATUS_OK,
        [REPORT_BAD_PARAMETER] = STATUS_BAD_REQUEST,
        [REPORT_NO_MATCH] = STATUS_NOT_FOUND,
        [REPORT_FAILED] = STATUS_FAILED,
    };
    const struct reader *reader = &query->api->reader;
    for (size_t i = 0; i < query->listed.count; i++)
        refresh_listed(query, &query->listed.items[i]);
    const int64_t collected_bytes = load_collected_bytes(reader->database, chosen->id);
    json_t *report;
    struct error *err = &reply->refusal;
    reply->status =
        statuses[query->what_if ? project_entry(reader, chosen, query->what_if, &report, err)
                                : run_report_build(reader, chosen, &query->request, &report, err)];
    if (!report)
        return;
    reply->document = complete_report(query, chosen, collected_bytes, report);
    json_decref(report);
}

static void answer_of_run(const struct api_context *api, struct what_if *what_if,
                          struct parameters *parameters, struct api_reply *reply)
{
    struct query query = {.api = api, .what_if = what_if, .selection.viewer = api->caller.viewer};
    if (read_query(&query, parameters, &reply->refusal) != 0) {
        reply->status = STATUS_BAD_REQUEST;
    } else if (choose_job(&query, parameters_text(parameters, "job"), reply)) {
        const struct selection job = {.viewer = api->caller.viewer, .job = query.selection.job};
        catalog_list(api->reader.database, &job, &by_number, RUN_LIST_ROWS, &query.listed);
        query.runs = (uint64_t)catalog_count(api->reader.database, &job);
        struct catalog_entry *chosen = choose_run(&query);
        if (chosen)
            report_run(&query, chosen, reply);
        else
            refuse_run(&query, reply);
    }
    catalog_release(&query.listed);
    catalog_release(&query.candidates);
    catalog_release(&query.latest);
}

void answer_query(const struct api_context *api, struct parameters *parameters,
                  struct api_reply *reply)
{
    answer_of_run(api, NULL, parameters, reply);
}

void answer_project(const struct api_context *api, struct parameters *parameters,
                    struct api_reply *reply)
{
    struct what_if what_if;
    answer_of_run(api, &what_if, parameters, reply);
}
