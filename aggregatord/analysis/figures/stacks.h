/* stacks.h - a rank's sampled stacks in a decoded detail, and the time that each sample stands for.
 */
#pragma once

#include "aggregatord/analysis/model/part.h"

struct rank_stacks {
    size_t first, end; /* rows of the paths' stacks */
    double sample_s;
    double missed_s; /* sampled time that no stack stands for */
};

/* Stacks are sampled less often than addresses, and a rank's last few are never unwound. So they
 * are fitted to the main thread's sampled time, if chance could explain the difference. */
struct rank_stacks stacks_of(const Wire__Detail *detail, uint32_t member);
