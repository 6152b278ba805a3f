/* stack_queue.h - the agent's end of proto/segment_stacks.h. Zeroes make a closed one. */
#pragma once

#include "agentd/hotspots/code_map.h"

struct stack_queue {
    struct segment_stacks *mapped; /* only for control_block_write */
    int segment_fd;                /* the rank's */
    uint32_t samples;              /* since the last that was queued */
};

/* It may be open already. False if the segment cannot be written. */
bool stack_queue_open(struct stack_queue *queue, int segment_fd);
void stack_queue_close(struct stack_queue *queue);

/* The fuller the queue, the fewer are kept, each for those that were not. So a rank that makes no
 * call for an hour still has stacks from all of it. */
void stack_queue_add(struct stack_queue *queue, int staging_fd, const struct code_map *map,
                     const struct stacks_record *stack);
