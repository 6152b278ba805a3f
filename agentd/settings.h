/* settings.h - the agent's flags and configuration file. */
#pragma once

#include "agentd/attach/caps_policy.h"
#include "common/address.h"
#include "common/config.h"
#include "common/tls.h"

enum { SETTINGS_NODE_BYTES = 256 };

struct agent_settings {
    const char *config;
    const char *results; /* set for a private agent, which reads no file */
    const char *socket;
    const char *spool;
    uint64_t max_spool_bytes;
    const char *aggregator;
    struct tls_files tls;
    const char *chosen_node;
    const char *sysfs;
    struct caps_policy_options caps;

    /* Derived from the settings above. */
    char node[SETTINGS_NODE_BYTES];
    struct address address; /* of the aggregator */
    struct caps_policy policy;
    struct config *texts;
};

/* On failure the caller exits with *status, and logs the error unless it is empty: what concerns
 * the flags, such as --help, has been answered. Clear the settings either way. */
int settings_read(struct agent_settings *settings, int argc, char **argv, enum exit_status *status,
                  struct error *err);
void settings_clear(struct agent_settings *settings);
