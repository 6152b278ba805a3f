/* routes.h - one handler for each path. It either sets the answer's
 * document or refuses; doing neither means that memory ran out. */
#pragma once

#include "aggregatord/api/parameters.h"
#include "aggregatord/api/request.h"

/* These run inside a read transaction, and find runs only as the source's caller may see them. */
void answer_query(const struct api_context *source, struct parameters *parameters,
                  struct api_reply *answer);
void answer_project(const struct api_context *source, struct parameters *parameters,
                    struct api_reply *answer);
void answer_jobs(const struct api_context *source, struct parameters *parameters,
                 struct api_reply *answer);
void answer_losses(const struct api_context *source, struct parameters *parameters,
                   struct api_reply *answer);
void answer_export(const struct api_context *source, struct parameters *parameters,
                   struct api_reply *answer);
void answer_metrics(const struct api_context *source, struct parameters *parameters,
                    struct api_reply *answer);
void answer_status(const struct api_context *source, struct parameters *parameters,
                   struct api_reply *answer);

void answer_token_list(const struct api_context *source, struct parameters *parameters,
                       struct api_reply *answer);
void answer_token_issue(const struct api_context *source, struct parameters *parameters,
                        struct api_reply *answer);
void answer_token_revoke(const struct api_context *source, struct parameters *parameters,
                         struct api_reply *answer);

#define reply_refuse(answer, code, ...) \
    ((answer)->status = (code), error_describe(&(answer)->refusal, __VA_ARGS__))
