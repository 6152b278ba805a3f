/* site_agent.h - a node's agent: open to every user, and reporting to the aggregator. */
#pragma once

#include "agentd/settings.h"

/* Returns after SIGTERM or SIGINT. A reload reads the settings again, under the same flags. */
int site_agent_run(const struct agent_settings *settings, int argc, char **argv, struct error *err);
