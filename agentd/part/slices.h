/* slices.h - how long the busiest rank of each program computed in equal slices of time.
 * An old run's points are minutes apart, and a straggler that moves would vanish between them. */
#pragma once

#include "agentd/rank/rank.h"

struct slices;

/* Appends the slice between two ages, the first of which no point of the ranks has passed.
 * Returns the list, which starts anew if the slice does not continue it, or NULL if there
 * are too many programs or no memory. */
struct slices *slices_extend(struct slices *slices, uint64_t origin_ns, uint64_t from_ns,
                             uint64_t to_ns, struct rank *const *ranks, size_t rank_count);
void slices_destroy(struct slices *slices);

/* 0 for NULL, and for a single slice, which says no more than the points around it. */
size_t slices_cells(const struct slices *slices);

/* The columns belong to the list. */
Wire__Slices slices_table(struct slices *slices);
