/* auto_prefix.h - puts `mpiwatch` before the programs of a launch line, for their other nodes. */
#pragma once

#include "client/aggctl/run/launch_line.h"

/* The command with the prefix before each bare program, as one block that the caller frees. NULL if
 * it has none, or if the launcher might then start something else than it would have. */
char **auto_prefix_add(char *const command[], const struct launch_line *line, const char *mpiwatch);
