#include "aggregatord/api/routes.h"

#include "aggregatord/store/retention/write_quota.h"
#include "aggregatord/store/runs/catalog.h"
#include "aggregatord/store/runs/growth.h"
#include "aggregatord/store/sqlite/open.h"
#include "common/clock.h"
#include "common/saturating.h"

#include <math.h>

static json_t *reach_of(struct database *database, enum thinned level)
{
    const double unix_s = catalog_reach_unix_s(database, level);
    return isfinite(unix_s) ? json_real(unix_s) : json_null();
}

static json_t *projection_of(struct database *database, const struct budget *budget)
{
    const struct growth_rates rates = growth_rates(database, keeper_clock_s(database, budget));
    if (rates.measured_s == 0)
        return json_null();
    const double max_age_s = (double)budget->max_age_ns / NS_PER_S;
    const double trace_bytes =
        (double)database_integer(database, "SELECT trace_bytes FROM store", NULL, 0);
    const struct history history =
        growth_history(&rates, fmax((double)budget_room_bytes(budget) - trace_bytes, 0), max_age_s);
    const double whole_bytes = fmin(growth_bytes_in(&rates, max_age_s) + trace_bytes, 1e18);
    return json_pack("{sf sf sf sf sf sf sf sI}", "measured_s", rates.measured_s,
                     "timelines_bytes_per_s", rates.timeline_bytes_per_s, "ranks_bytes_per_s",
                     rates.table_bytes_per_s, "summaries_bytes_per_s", rates.summary_bytes_per_s,
                     "timelines_s", history.timelines_s, "ranks_s", history.tables_s, "summaries_s",
                     history.summaries_s, "needed_bytes",
                     (json_int_t)budget_holding((uint64_t)whole_bytes));
}

static json_t *retention_of(const struct api_context *source)
{
    struct database *database = source->reader.database;
    const struct budget *budget = &source->budget;
    return json_pack("{so so so so so sI so}", "max_bytes",
                     source->fleet ? json_integer((json_int_t)min_u64(budget->max_bytes, INT64_MAX))
                                   : json_null(),
                     "max_age_s",
                     source->fleet ? json_real((double)budget->max_age_ns / NS_PER_S) : json_null(),
                     "timelines_since_unix_s", reach_of(database, THINNED_NOT),
                     "ranks_since_unix_s", reach_of(database, THINNED_TIMELINE),
                     "summaries_since_unix_s", reach_of(database, THINNED_TO_SUMMARY),
                     "deleted_runs", (json_int_t)catalog_runs_deleted(database), "projection",
                     source->fleet ? projection_of(database, budget) : json_null());
}

void answer_status(const struct api_context *source, struct parameters *parameters,
                   struct api_reply *answer)
{
    (void)parameters;
    struct database *database = source->reader.database;
    const struct viewer viewer = source->caller.viewer;
    const json_int_t runs = catalog_count(database, &(struct selection){.viewer = viewer});
    const json_int_t running = catalog_count_running(&source->reader, viewer);
    const uint64_t disk_bytes =
        source->folder_bytes ? source->folder_bytes : file_disk_bytes(source->path);
    const char *failure = source->store_failure.text;
    answer->document =
        json_pack("{ss s{sI sI sI ss?} so s[]}", "version", MPIWATCH_VERSION, "store", "disk_bytes",
                  (json_int_t)disk_bytes, "runs", runs, "running", running, "failure",
                  *failure ? failure : NULL, "retention", retention_of(source), "agents");
    if (source->fleet &&
        json_object_update_new(answer->document,
                               fleet_to_json(source->fleet, clock_ns(CLOCK_MONOTONIC))) != 0) {
        json_decref(answer->document);
        answer->document = NULL;
    }
}
