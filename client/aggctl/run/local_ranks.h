/* local_ranks.h - ranks on this node that have started, but may not have reached MPI_Init. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a launcher under this `aggctl run` has a rank where it can reach our private agent. */
bool local_ranks_exist(uint64_t invocation);
