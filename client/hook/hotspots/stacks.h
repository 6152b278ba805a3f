/* stacks.h - unwinds the stacks that the agent has queued; see proto/segment_stacks.h. */
#pragma once

#include "proto/segment_stacks.h"

#include <stdbool.h>

/* False without memory. */
bool stacks_open(struct segment_stacks *queue);

/* In the main thread, once they are open. Keeps errno. */
void stacks_unwind(void);
