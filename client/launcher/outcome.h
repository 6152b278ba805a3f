/* outcome.h - what the launchers of a job tell the user. Only one of them prints each line. */
#pragma once

#include "client/launch/collection.h"

/* Whether this launcher prints what concerns every node, such as a folder that cannot be
 * written. */
bool outcome_speaks_for_launch(void);

/* Whether this launcher prints what may concern only this node. */
bool outcome_speaks_for_node(void);

/* `failure` is why the agent lost results, or NULL. */
void outcome_say(const struct collection *collection, char *const command[], uint32_t ranks_seen,
                 const char *failure);

/* How many processes this node's kernel has killed for lack of memory. 0 if it does not say. */
uint64_t outcome_count_memory_kills(void);

/* Warns if the count has risen from `before`, and the program may have been the victim. */
void outcome_say_memory_kills(const char *program, int wait_status, uint64_t before);
