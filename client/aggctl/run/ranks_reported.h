/* ranks_reported.h - how many ranks of one `aggctl run` have reported, from a growing results
 * folder. */
#pragma once

#include <stdint.h>

struct roll_call;

/* Files that are in the folder already are never read. NULL if memory is short. */
struct roll_call *roll_call_create(const char *folder, uint64_t invocation);
void roll_call_destroy(struct roll_call *roll_call);

struct attendance {
    uint64_t seen;
    uint64_t expected; /* both are 0 until a rank has reported */
};

/* Of the oldest run that lacks ranks, else of the newest. What cannot be read is tried again. */
struct attendance roll_call_take(struct roll_call *roll_call);
