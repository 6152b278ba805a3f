/* token_routes.c - /v1/tokens. */
#include "aggregatord/api/routes.h"

#include "aggregatord/api/tokens.h"

#include <string.h>

enum { MOST_NAME_BYTES = 64 };

static bool is_allowed(const struct api_context *api, struct api_reply *reply)
{
    if (!api->caller.manages_tokens)
        reply_refuse(reply, STATUS_FORBIDDEN,
                     "only root, the admin-group and, on the Unix socket, the aggregator's user "
                     "may manage tokens, and not by means of a token");
    return api->caller.manages_tokens;
}

static const char *read_name(struct parameters *parameters, struct api_reply *reply)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@";
    const char *name = parameters_text(parameters, "name");
    if (name && strlen(name) <= MOST_NAME_BYTES && !name[strspn(name, allowed)])
        return name;
    reply_refuse(reply, STATUS_BAD_REQUEST,
                 "a token needs a name of up to %d letters, digits and the signs . _ - @",
                 MOST_NAME_BYTES);
    return NULL;
}

void answer_token_list(const struct api_context *api, struct parameters *parameters,
                       struct api_reply *reply)
{
    (void)parameters;
    if (is_allowed(api, reply))
        tokens_list(api->tokens, reply);
}

void answer_token_issue(const struct api_context *api, struct parameters *parameters,
                        struct api_reply *reply)
{
    const char *name = is_allowed(api, reply) ? read_name(parameters, reply) : NULL;
    if (!name)
        return;
    const char *user = parameters_text(parameters, "user");
    size_t scope = TOKEN_FOR_USER;
    if (parameters_choice(parameters, "scope", token_scopes, &scope, &reply->refusal) != 0)
        reply->status = STATUS_BAD_REQUEST;
    else if ((scope == TOKEN_FOR_USER) != (user != NULL))
        reply_refuse(reply, STATUS_BAD_REQUEST,
                     "give one of user=USER, scope=all and scope=metrics");
    else
        tokens_issue(api->tokens, name, (enum token_scope)scope, user, reply);
}

void answer_token_revoke(const struct api_context *api, struct parameters *parameters,
                         struct api_reply *reply)
{
    const char *name = is_allowed(api, reply) ? read_name(parameters, reply) : NULL;
    if (name)
        tokens_revoke(api->tokens, name, reply);
}
