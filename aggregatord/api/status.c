#include "aggregatord/api/routes.h"

#include "aggregatord/store/retention/space.h"
#include "aggregatord/store/retention/write_quota.h"
#include "aggregatord/store/runs/catalog.h"
#include "aggregatord/store/runs/growth.h"
#include "aggregatord/store/sqlite/open.h"
#include "aggregatord/store/traces/stored_trace.h"
#include "common/clock.h"
#include "common/saturating.h"

#include <math.h>

static json_t *reach_of(struct database *database, enum thinned level)
{
    const double unix_s = catalog_reach_unix_s(database, level);
    return isfinite(unix_s) ? json_real(unix_s) : json_null();
}

static json_t *projection_of(struct database *database, const struct store_limits *limits)
{
    const struct growth_rates rates = growth_rates(database, write_quota_clock_s(database, limits));
    if (rates.measured_s == 0)
        return json_null();
    const double max_age_s = (double)limits->max_age_ns / NS_PER_S;
    const uint64_t room_bytes = limits_room_bytes(limits);
    const double runs_bytes = space_room_for_runs(database, room_bytes);
    const struct history history = growth_history(&rates, runs_bytes, max_age_s);
    const double whole_bytes =
        fmin(growth_bytes_in(&rates, max_age_s) + fmax((double)room_bytes - runs_bytes, 0), 1e18);
    return json_pack("{sf sf sf sf sf sf sf sI}", "measured_s", rates.measured_s,
                     "timelines_bytes_per_s", rates.timeline_bytes_per_s, "ranks_bytes_per_s",
                     rates.table_bytes_per_s, "summaries_bytes_per_s", rates.summary_bytes_per_s,
                     "timelines_s", history.timelines_s, "ranks_s", history.tables_s, "summaries_s",
                     history.summaries_s, "needed_bytes",
                     (json_int_t)limits_size_for((uint64_t)whole_bytes));
}

static json_t *retention_of(const struct api_context *api)
{
    struct database *database = api->reader.database;
    const struct store_limits *limits = &api->limits;
    return json_pack(
        "{so so so so so sI so}", "max_bytes",
        api->agents ? json_integer((json_int_t)min_u64(limits->max_bytes, INT64_MAX)) : json_null(),
        "max_age_s", api->agents ? json_real((double)limits->max_age_ns / NS_PER_S) : json_null(),
        "timelines_since_unix_s", reach_of(database, THINNED_NOT), "ranks_since_unix_s",
        reach_of(database, THINNED_TIMELINE), "summaries_since_unix_s",
        reach_of(database, THINNED_TO_SUMMARY), "deleted_runs",
        (json_int_t)catalog_runs_deleted(database), "projection",
        api->agents ? projection_of(database, limits) : json_null());
}

void answer_status(const struct api_context *api, struct parameters *parameters,
                   struct api_reply *reply)
{
    (void)parameters;
    struct database *database = api->reader.database;
    const struct viewer viewer = api->caller.viewer;
    const json_int_t runs = catalog_count(database, &(struct selection){.viewer = viewer});
    const json_int_t running = catalog_count_running(&api->reader, viewer);
    const uint64_t disk_bytes =
        api->folder_bytes ? api->folder_bytes : database_files_bytes(api->path);
    const struct trace_usage traces =
        api->agents ? api->trace_usage
                    : (struct trace_usage){.bytes = stored_trace_folder_bytes(database)};
    const char *failure = api->store_failure.text;
    reply->document = json_pack(
        "{ss s{sI sI sI sI sI ss?} so s[]}", "version", MPIWATCH_VERSION, "store", "disk_bytes",
        (json_int_t)count_sum(disk_bytes, traces.bytes), "trace_bytes", (json_int_t)traces.bytes,
        "dropped_trace_blocks", (json_int_t)traces.dropped_blocks, "runs", runs, "running", running,
        "failure", *failure ? failure : NULL, "retention", retention_of(api), "agents");
    if (api->agents &&
        json_object_update_new(reply->document,
                               agents_to_json(api->agents, clock_ns(CLOCK_MONOTONIC))) != 0) {
        json_decref(reply->document);
        reply->document = NULL;
    }
}
