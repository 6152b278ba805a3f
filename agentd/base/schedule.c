#include "agentd/base/schedule.h"

#include "agentd/base/crowding.h"
#include "common/saturating.h"

#define FIRST_STEP_NS (100 * NS_PER_MS)
#define SLICE_NS (16 * FIRST_STEP_NS)
#define SHORTEST_GAP_NS NS_PER_S
#define LONGEST_DETAIL_GAP_NS (300 * NS_PER_S)
#define SETTLED_AGE_NS (120 * NS_PER_S)
#define HOLD_NS_PER_RANK (80 * NS_PER_US)
#define LONGEST_HOLD_NS (6 * NS_PER_S) /* a run may end 8 s after a record: under 15 s in all */
#define FIRST_RETRY_NS (50 * NS_PER_MS)
#define LONGEST_RETRY_NS (30 * NS_PER_S)

enum {
    OCTAVE_POINTS = 64,
    DENSE_WORLD_SIZE = 1024,
    MOST_GRID_DOUBLINGS = 4,
    GAPS_PER_AGE = 16,
    FEWEST_GAPS_PER_AGE = 2,
    SMALL_WORLD_SIZE = 16,
    MOST_DETAIL_DOUBLINGS = 6,

    /* Bytes for one rank, with its share of a record's fixed overhead. */
    TYPICAL_TOTALS_BYTES = 80,
    TYPICAL_DETAIL_BYTES = 200,
    TYPICAL_POINT_BYTES = 8,
    TYPICAL_RESERVE_BYTES = 1000,
};

/* Gaps double each time that the world grows fourfold past `small_size`. */
static uint32_t doublings(uint32_t world_size, uint32_t small_size, uint32_t most)
{
    uint32_t count = 0;
    for (uint32_t size = small_size; size < world_size && count < most; size *= 4)
        count++;
    return count;
}

static uint32_t grid_doublings(uint32_t world_size)
{
    return doublings(world_size, DENSE_WORLD_SIZE, MOST_GRID_DOUBLINGS);
}

static uint64_t step_ns(uint64_t age_ns, uint32_t world_size)
{
    uint64_t step = FIRST_STEP_NS << grid_doublings(world_size);
    const uint64_t points = OCTAVE_POINTS >> grid_doublings(world_size);
    while (age_ns / step >= 2 * points)
        step *= 2;
    return step;
}

uint64_t schedule_point_before(uint64_t age_ns, uint32_t world_size)
{
    return age_ns - age_ns % step_ns(age_ns, world_size);
}

uint64_t schedule_point_after(uint64_t age_ns, uint32_t world_size)
{
    return schedule_point_before(age_ns, world_size) + step_ns(age_ns, world_size);
}

/* A run with more than CROWDING_RANKS ranks has slices half as often, on all of its nodes. */
uint64_t schedule_slice_ns(uint64_t age_ns, uint32_t world_size)
{
    const uint64_t least_ns = SLICE_NS
                              << ((world_size > CROWDING_RANKS) + grid_doublings(world_size));
    return max_u64(least_ns, step_ns(age_ns, world_size) / (LIMIT_SLICES / CROWDING_STEPS));
}

static uint64_t gap_ns(uint64_t age_ns, uint32_t doubled)
{
    return max_u64(age_ns / max_u64(GAPS_PER_AGE >> doubled, FEWEST_GAPS_PER_AGE),
                   SHORTEST_GAP_NS << doubled);
}

uint64_t schedule_detail_gap_ns(uint64_t age_ns, uint32_t world_size)
{
    const uint32_t doubled = doublings(world_size, SMALL_WORLD_SIZE, MOST_DETAIL_DOUBLINGS);
    return min_u64(gap_ns(age_ns, doubled), LONGEST_DETAIL_GAP_NS);
}

uint64_t schedule_totals_gap_ns(uint64_t age_ns, uint32_t world_size)
{
    return min_u64(gap_ns(age_ns, grid_doublings(world_size)), SCHEDULE_TOTALS_NS);
}

bool schedule_skips_totals(uint64_t age_ns, uint64_t quiet_ns, uint64_t until_detail_ns,
                           uint32_t world_size)
{
    const uint64_t one_gap_ns = SCHEDULE_TOTALS_NS * 3 / 2; /* timers run late */
    return world_size > SMALL_WORLD_SIZE && age_ns >= SETTLED_AGE_NS && quiet_ns < one_gap_ns &&
           until_detail_ns > one_gap_ns;
}

uint64_t schedule_hold_ns(uint32_t world_size, uint32_t entropy)
{
    if (world_size <= DENSE_WORLD_SIZE)
        return 0;
    return saturating_scaled(min_u64(world_size * HOLD_NS_PER_RANK, LONGEST_HOLD_NS),
                             (double)entropy / UINT32_MAX);
}

struct spending {
    uint64_t age_ns;
    uint64_t bytes;
};

/* Adds up a typical rank's records until either bound is reached. */
static struct spending spending_within(struct spending bound, uint32_t world_size)
{
    uint64_t age_ns = 0;
    double bytes = 0;
    while (age_ns < bound.age_ns && bytes < (double)bound.bytes) {
        const double bytes_per_ns =
            TYPICAL_TOTALS_BYTES / (double)schedule_totals_gap_ns(age_ns, world_size) +
            TYPICAL_DETAIL_BYTES / (double)schedule_detail_gap_ns(age_ns, world_size) +
            TYPICAL_POINT_BYTES / (double)step_ns(age_ns, world_size);
        const uint64_t stride_ns =
            min_u64(max_u64(age_ns / GAPS_PER_AGE, FIRST_STEP_NS), bound.age_ns - age_ns);
        bytes += bytes_per_ns * (double)stride_ns;
        age_ns += stride_ns;
    }
    return (struct spending){age_ns, (uint64_t)bytes};
}

uint64_t schedule_typical_bytes(uint64_t age_ns, uint32_t world_size)
{
    return spending_within((struct spending){min_u64(age_ns, SATURATING_MAX), SATURATING_MAX},
                           world_size)
        .bytes;
}

uint64_t schedule_affordable_ns(uint64_t rank_bytes, uint32_t world_size)
{
    const struct spending bound = {SATURATING_MAX,
                                   saturating_between(TYPICAL_RESERVE_BYTES, rank_bytes)};
    return max_u64(spending_within(bound, world_size).age_ns, SHORTEST_GAP_NS);
}

uint64_t schedule_retry_ns(uint32_t failures, uint32_t entropy)
{
    const uint64_t longest = min_u64(FIRST_RETRY_NS << min_u64(failures, 16), LONGEST_RETRY_NS);
    return longest / 2 + saturating_scaled(longest / 2, (double)entropy / UINT32_MAX);
}
