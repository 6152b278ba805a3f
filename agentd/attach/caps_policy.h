/* caps_policy.h - a site's defaults and ceilings for caps, from its options to the ranks. */
#pragma once

#include "agentd/attach/node_ranks.h"
#include "common/caps.h"

/* The options as they were typed; NULL if not given. */
struct caps_policy_options {
    const char *default_max_time;
    const char *default_max_bytes;
    const char *default_start_after;
    const char *ceiling_max_time;
    const char *ceiling_max_bytes;
};

/* A failure names the option. */
int caps_policy_parse(const struct caps_policy_options *options, struct caps_policy *policy,
                      struct error *err);

/* Puts the policy in force for the ranks that attach from now on. If it cannot be published beside
 * the listening socket, that is logged, and only the default start is lost. */
void caps_policy_apply(const struct caps_policy *policy, struct node_ranks *node_ranks,
                       int socket_fd);
