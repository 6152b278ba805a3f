/* timeline.h - a part's points that have not been sent yet. */
#pragma once

#include "agentd/part/slices.h"
#include "agentd/ports/traffic.h"
#include "agentd/rank/rank.h"

/* Zeroes make an empty one. */
struct part_timeline {
    struct timeline_point **points;
    size_t count;
    struct slices *slices; /* since the last point; may be NULL */
    uint64_t last_age_us;
    uint64_t last_tx_bytes[PORT_KINDS];
};

void timeline_clear(struct part_timeline *timeline);

/* From the ranks' latest readings. A point that finds no memory is left to interpolation. */
void timeline_add(struct part_timeline *timeline, uint64_t origin_ns, uint64_t age_ns,
                  struct rank *const *ranks, size_t rank_count, const struct part_traffic *traffic);

/* From the ranks' latest readings too. It goes out with the next point. */
void timeline_add_slice(struct part_timeline *timeline, uint64_t origin_ns, uint64_t from_ns,
                        uint64_t to_ns, struct rank *const *ranks, size_t rank_count);

/* Takes back the newest point, unless it has been sent. */
void timeline_retract(struct part_timeline *timeline);

/* Drops points, evenly and never the last, until the rest should encode within `bytes`. */
void timeline_thin(struct part_timeline *timeline, uint64_t bytes);

/* Moves the oldest points that have the same ranks into `table`, which then needs wire_table_free.
 * The caller also gets their slices, or NULL. Returns false if there are no points. */
bool timeline_take(struct part_timeline *timeline, Wire__Timeline *table, struct slices **slices);
