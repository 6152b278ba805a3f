/* private_agent.h - an agent that a launcher starts for one user's job, writing to a results
 * folder. */
#pragma once

#include "agentd/settings.h"

/* Returns when no launcher holds it and no rank is alive. */
int private_agent_run(const struct agent_settings *settings, struct error *err);
