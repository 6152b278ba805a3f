/* sorter.h - takes the records of all threads as they come, and gives them back thread by thread.
 * libotf2 needs megabytes and a descriptor for each thread that is being written, so with
 * thousands of ranks only one can be open at a time. */
#pragma once

#include "client/aggctl/trace/otf2/record.h"

#include <stddef.h>

struct sorter;

/* What does not fit in memory goes to a nameless file in `folder`. After any failure, errno has
 * the cause. */
struct sorter *sorter_create(const char *folder, size_t lane_count);
void sorter_destroy(struct sorter *sorter);

/* A record that is earlier than its lane's last gets that one's time. */
int sorter_add(struct sorter *sorter, size_t lane_index, const struct otf2_record *record);

int sorter_read(struct sorter *sorter, size_t lane_index,
                int (*take)(void *context, const struct otf2_record *record), void *context);
