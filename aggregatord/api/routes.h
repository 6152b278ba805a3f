/* routes.h - one handler for each path. A handler either sets the reply's document or refuses;
 * doing neither means that memory ran out. */
#pragma once

#include "aggregatord/api/parameters.h"
#include "aggregatord/api/request.h"

typedef void route_handler(const struct api_context *api, struct parameters *parameters,
                           struct api_reply *reply);

/* These run inside a read transaction, and find only the runs that the caller may see. */
route_handler answer_query, answer_project, answer_jobs, answer_losses, answer_export;
route_handler answer_metrics, answer_status, answer_trace, answer_trace_file, answer_trace_order;

route_handler answer_token_list, answer_token_issue, answer_token_revoke;
