/* sizes.h - small messages against large ones. Unlike breakdowns.h, it is cheap enough for a
 * summary. Waits, tests and barriers have no size, so their calls and time are in neither. */
#pragma once

#include "aggregatord/analysis/model/figures.h"
#include "proto/limits.h"

enum { SMALL_MESSAGE_BYTES = 1 << LIMIT_SMALL_SIZE_CLASS }; /* a small message has fewer */

/* Sums over a rank's threads, as of its newest tables. File calls are left out. */
struct message_sizes {
    uint64_t small_calls;
    double small_s;
    double small_most_bytes; /* that they can have moved one way */
    uint64_t large_calls;
    double large_s;
};

struct message_sizes sizes_of_rank(const struct figures *figures, const struct rank_figures *rank);

/* Whether the function has had large messages on the rank's node, and no others. */
bool sizes_are_all_large(const struct rank_figures *rank, uint32_t function);
