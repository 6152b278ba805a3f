/* estimate.h - from a rank's kept calls of one function to the split of all its time there. */
#pragma once

#include "aggregatord/analysis/waits/matching.h"

struct kept_call {
    uint32_t function;
    uint32_t awaited_rank; /* if it waited */
    double weight;         /* how many calls it stands for; 1 if it was sure to be kept */
    struct time_split split;
};

/* Puts together one rank's rows. `calls` has room for as many. Returns how many it filled. */
size_t estimate_list_calls(const struct participant *rows, size_t count, struct kept_call *calls);

/* Fits the weights of the function's calls to its time, and returns what they come to.
 * Unless `is_whole`, the time includes calls that could not have been kept. */
struct time_split estimate_fit(struct kept_call *calls, size_t count, uint32_t function,
                               double time_s, bool is_whole);
