/* control_block.h - writes a segment's control block in a way that its owner can neither hold up
 * nor turn into a signal. pwrite would wait for the file's lock, which the owner can keep for ever
 * by writing from a page that never comes. A plain store into a hole could raise SIGBUS. So the
 * kernel copies into a mapping of the block's page, which is all that the agent can be charged for.
 */
#pragma once

#include "proto/segment.h"

#include <stddef.h>

/* A memfd of our own, through which the bytes go. Returns -1 with errno set. */
int control_block_open_staging(void);

/* NULL if the segment may not be written. The mapping must never be read or written directly. */
struct segment_control *control_block_map(int segment_fd);
void control_block_unmap(struct segment_control *control);

/* The same for the queue of stacks. */
struct segment_stacks *control_block_map_stacks(int segment_fd);
void control_block_unmap_stacks(struct segment_stacks *stacks);

/* `offset` is inside the block or queue. A failure goes unnoticed. */
void control_block_write(int staging_fd, void *mapped, size_t offset, const void *bytes,
                         size_t size);
