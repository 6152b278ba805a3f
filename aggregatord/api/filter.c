#include "aggregatord/api/filter.h"

#include "aggregatord/analysis/model/figures.h"
#include "aggregatord/store/runs/silence.h"
#include "common/units.h"

static void select_user(const char *user, struct selection *selection)
{
    uint64_t uid = 0;
    struct error ignored;
    selection->by_uid = user && units_parse_count(user, &uid, &ignored) == 0 && uid <= UINT32_MAX;
    selection->uid = (uint32_t)uid;
    selection->user = selection->by_uid ? NULL : user;
}

int filter_read(const struct api_context *api, struct parameters *parameters, struct filter *filter,
                struct error *err)
{
    const char *states[RUN_STATE_COUNT + 1] = {0};
    for (size_t i = 0; i < RUN_STATE_COUNT; i++)
        states[i] = run_state_name((enum run_state)i);
    size_t state = RUN_STATE_COUNT;
    uint64_t since_ns = UINT64_MAX;
    *filter =
        (struct filter){.selection.viewer = api->caller.viewer, .limit = FILTER_DEFAULT_LIMIT};
    struct selection *selection = &filter->selection;
    if (parameters_choice(parameters, "state", states, &state, err) != 0 ||
        parameters_count(parameters, "limit", &filter->limit, err) != 0 ||
        parameters_id(parameters, "invocation", &selection->invocation, err) != 0 ||
        parameters_duration(parameters, "since", &since_ns, err) != 0)
        return -1;
    filter->state = states[state];
    selection->since_unix_s = silence_now_unix_s() - (double)since_ns / NS_PER_S;
    selection->array_task = parameters_text(parameters, "array_task");
    selection->job_name = parameters_text(parameters, "job_name");
    selection->account = parameters_text(parameters, "account");
    selection->partition = parameters_text(parameters, "partition");
    select_user(parameters_text(parameters, "user"), selection);
    char *job = parameters_text(parameters, "job");
    filter->is_empty = job && !catalog_select_job(api->reader.database, job, selection);
    return 0;
}
