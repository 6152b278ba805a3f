/* ranks_reported.h - how many ranks of one `aggctl run` have reported, from a growing results
 * folder. */
#pragma once

#include <stdint.h>

struct ranks_reported;

/* Files that are in the folder already are never read. NULL if memory is short. */
struct ranks_reported *ranks_reported_create(const char *folder, uint64_t invocation);
void ranks_reported_destroy(struct ranks_reported *reported);

struct rank_counts {
    uint64_t seen;
    uint64_t expected; /* both are 0 until a rank has reported */
};

/* Of the oldest run that lacks ranks, else of the newest. What cannot be read is tried again. */
struct rank_counts ranks_reported_count(struct ranks_reported *reported);
