/* columns.h - the columns of the lists of runs and of agents. Text drops the last ones first. */
#pragma once

#include "client/aggctl/text/table.h"

extern const struct column job_columns[];
extern const struct column scheduler_columns[];
extern const struct column run_columns[];
extern const struct column agent_columns[];
