/* losses.c - /v1/losses. */
#include "aggregatord/api/routes.h"

#include "aggregatord/analysis/model/figures.h"
#include "aggregatord/api/filter.h"
#include "aggregatord/store/runs/ranking.h"
#include "common/units.h"

#include <string.h>

static const char *const groups[] = {[RANKING_JOB] = "job",
                                     [RANKING_USER] = "user",
                                     [RANKING_ACCOUNT] = "account",
                                     [RANKING_APPLICATION] = "application",
                                     NULL};
static const char *const keys[] = {
    [RANKING_LOST] = "lost", [RANKING_MPI] = "mpi", [RANKING_IMBALANCE] = "imbalance", NULL};

static int read_ranking(const struct api_context *api, struct parameters *parameters,
                        struct filter *filter, struct ranking *ranking, struct error *err)
{
    size_t group = RANKING_JOB, key = RANKING_LOST;
    if (parameters_choice(parameters, "by", groups, &group, err) != 0 ||
        parameters_choice(parameters, "sort", keys, &key, err) != 0 ||
        filter_read(api, parameters, filter, err) != 0)
        return -1;
    if (filter->state && strcmp(filter->state, run_state_name(RUN_RUNNING)) == 0)
        return error_set(err, "losses are summed once a run has ended; for running ones, use "
                              "'aggctl jobs --state running --sort mpi'");
    *ranking =
        (struct ranking){filter->selection, (enum ranking_group)group, (enum ranking_key)key};
    ranking->selection.stored_state = filter->state;
    return 0;
}

void answer_losses(const struct api_context *api, struct parameters *parameters,
                   struct api_reply *reply)
{
    struct database *database = api->reader.database;
    struct filter filter;
    struct ranking ranking;
    if (read_ranking(api, parameters, &filter, &ranking, &reply->refusal) != 0) {
        reply->status = STATUS_BAD_REQUEST;
        return;
    }
    json_t *all = ranking_sums(database, &ranking.selection);
    const uint64_t runs = (uint64_t)json_integer_value(json_object_get(all, "runs"));
    const bool unlimited = filter.limit == 0 || filter.limit > FILTER_MOST_ROWS;
    if (unlimited && ranking.group == RANKING_JOB && runs > FILTER_MOST_ROWS) {
        json_decref(all);
        reply_refuse(reply, STATUS_TOO_LARGE,
                     "over %s runs match, which is too many to rank without a limit; give a limit "
                     "or a filter",
                     units_count(FILTER_MOST_ROWS).text);
        return;
    }
    const size_t limit = unlimited ? FILTER_MOST_ROWS : (size_t)filter.limit;
    json_t *rows = ranking_rows(database, &ranking, runs, limit + 1);
    const bool more = json_array_remove(rows, limit) == 0;
    reply->document = json_pack("{ss ss so sb so}", "by", groups[ranking.group], "sort",
                                keys[ranking.key], "all", all, "more", more, "rows", rows);
}
