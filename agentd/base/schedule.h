/* schedule.h - when readings and records are due. All agents compute the same times, with no
 * communication. */
#pragma once

#include "common/units.h"
#include "proto/limits.h"

#include <stdbool.h>

/* A second short of LIMIT_TOTALS_S, to allow for a busy node. */
#define SCHEDULE_TOTALS_NS ((LIMIT_TOTALS_S - 1) * NS_PER_S)

/* The timeline's grid: the last point at or before an age, and the first one after it. */
uint64_t schedule_point_before(uint64_t age_ns, uint32_t world_size);
uint64_t schedule_point_after(uint64_t age_ns, uint32_t world_size);

/* The length of the slice that has this age. */
uint64_t schedule_slice_ns(uint64_t age_ns, uint32_t world_size);

/* How long after a record at this age the next one is due. */
uint64_t schedule_totals_gap_ns(uint64_t age_ns, uint32_t world_size);
uint64_t schedule_detail_gap_ns(uint64_t age_ns, uint32_t world_size);

/* Whether a totals record is left out: every other one, once a run has settled. The one before a
 * detail is not, since the detail may wait. `quiet_ns` is the time since the last record. */
bool schedule_skips_totals(uint64_t age_ns, uint64_t quiet_ns, uint64_t until_detail_ns,
                           uint32_t world_size);

/* The jitter for which a detail waits in the spool, since a run's nodes all make theirs at the same
 * moment. */
uint64_t schedule_hold_ns(uint32_t world_size, uint32_t entropy);

/* What a typical rank's records take by this age, and the age by which they take this much. */
uint64_t schedule_typical_bytes(uint64_t age_ns, uint32_t world_size);
uint64_t schedule_affordable_ns(uint64_t rank_bytes, uint32_t world_size);

/* The back-off before the next attempt to connect. */
uint64_t schedule_retry_ns(uint32_t failures, uint32_t entropy);
