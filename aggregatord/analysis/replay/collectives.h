/* collectives.h - the members' calls of one collective, brought together. */
#pragma once

#include "aggregatord/analysis/replay/state.h"
#include "proto/collective.h"

struct collectives *collectives_create(struct replay *replay);
void collectives_destroy(struct collectives *collectives);

void collectives_post(struct collectives *collectives, struct half *half);

/* Whose data a member cannot end without. It may have waited for others too. */
enum collective_need collective_required(const struct half *half);

/* When the last of those came; NEVER_NS if one has not yet. */
int64_t collective_required_ns(const struct half *half);

/* Gives rows to the traced members that have not come, unless they may have come in a gap. */
void collective_expect_absent(struct replay *replay, struct collective *collective);

/* The row of a neighbour, plus 1; 0 if it has none. */
static inline uint32_t collective_row(const struct collective *collective, int32_t rank)
{
    return (uint32_t)(uintptr_t)lookup_find(&collective->rows, LOOKUP_KEY((uint32_t)rank));
}

void collective_release(struct collective *collective);
