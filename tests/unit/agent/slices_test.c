#include "agentd/base/crowding.h"
#include "agentd/base/schedule.h"
#include "agentd/base/wire_table.h"
#include "agentd/part/timeline.h"
#include "node.h"

#include <criterion/criterion.h>

enum { RANKS = 20 };

static struct rank storage[RANKS], *ranks[RANKS];
static struct part_timeline timeline;
static uint64_t age_s;

static void set_up(void)
{
    for (uint32_t r = 0; r < RANKS; r++)
        (ranks[r] = &storage[r])->identity.claimed.world_rank = 10 + r;
}

static void tear_down(void)
{
    timeline_clear(&timeline);
}

TestSuite(slices, .init = set_up, .fini = tear_down);

static void pass_second(const uint64_t *compute_ms, size_t count)
{
    age_s++;
    for (size_t r = 0; r < count; r++) {
        ranks[r]->totals.window_ns = ranks[r]->covered_until_ns = age_s * NS_PER_S;
        ranks[r]->totals.mpi_ns += NS_PER_S - compute_ms[r] * NS_PER_MS;
    }
    timeline_add_slice(&timeline, 0, (age_s - 1) * NS_PER_S, age_s * NS_PER_S, ranks, count);
}

static struct slices *take_point(size_t count, uint64_t room_bytes)
{
    timeline_add(&timeline, 0, age_s * NS_PER_S, ranks, count, &(struct part_traffic){0});
    timeline_thin(&timeline, room_bytes);
    Wire__Timeline table;
    struct slices *slices;
    cr_assert(timeline_take(&timeline, &table, &slices));
    cr_assert_eq(table.mpi_us[0], ranks[0]->totals.mpi_ns / NS_PER_US);
    wire_table_free(&table.base);
    return slices;
}

Test(slices, each_program_has_its_busiest_rank_of_the_moment)
{
    ranks[2]->identity.claimed.appnum = 1;
    pass_second((uint64_t[]){900, 100, 5}, 3);
    pass_second((uint64_t[]){200, 800, 7}, 3);
    struct slices *slices = take_point(3, UINT64_MAX);
    const Wire__Slices table = slices_table(slices);
    cr_assert(table.from_age_us == 0 && table.length_us == 1000000);
    cr_assert(table.n_rank == 2 && table.rank[0] == 10 && table.rank[1] == 12);
    cr_assert_eq(table.n_busiest_ms, 4);
    cr_assert_arr_eq(table.busiest_ms, ((uint32_t[]){900, 5, 800, 7}), 4 * sizeof(uint32_t));
    slices_destroy(slices);
}

Test(slices, none_is_sent_for_one_slice_a_tight_cap_or_too_many_programs)
{
    static const uint64_t idle[RANKS];
    pass_second(idle, RANKS);
    cr_assert_null(take_point(RANKS, UINT64_MAX));
    pass_second(idle, RANKS);
    pass_second(idle, RANKS);
    cr_assert_null(take_point(RANKS, 100));
    for (uint32_t r = 0; r < RANKS; r++)
        ranks[r]->identity.claimed.appnum = r;
    pass_second(idle, RANKS);
    pass_second(idle, RANKS);
    cr_assert_null(take_point(RANKS, UINT64_MAX));
}

Test(slices, they_tile_the_gap_between_points_within_their_limit)
{
    for (uint32_t world_size = 1; world_size < 2000000; world_size *= 3)
        for (uint64_t age_ns = NS_PER_S; age_ns < 10000000 * NS_PER_S; age_ns += age_ns / 3) {
            const uint64_t from_ns = schedule_point_before(age_ns, world_size);
            const uint64_t step_ns = schedule_point_after(age_ns, world_size) - from_ns;
            const uint64_t slice_ns = schedule_slice_ns(age_ns, world_size);
            cr_assert(slice_ns > step_ns || step_ns % slice_ns == 0);
            cr_assert_leq(CROWDING_STEPS * step_ns / slice_ns, LIMIT_SLICES);
        }
    cr_assert_eq(schedule_slice_ns(NS_PER_S * 4 * 3600, 400), 3200 * NS_PER_MS);
}

/* Points are 3.2 s apart from 204.8 s, and 6.4 s from 409.6 s. */
Test(slicing, a_part_fills_every_gap_once_its_points_have_spread, .init = node_start,
     .fini = node_stop)
{
    const struct forged rank = forge(0, 2, 0);
    const uint64_t end_ns = rank.segment->identity.init_end_ticks + 500 * NS_PER_S;
    struct part *part = node_part_start(rank);
    for (uint64_t now_ns = clock_ns(CLOCK_MONOTONIC); now_ns < end_ns;)
        now_ns = part_advance(part, now_ns, PART_WHEN_DUE);
    node_part_stop(part);

    uint64_t reach_us = 204800000;
    for (size_t i = 0; i < node.record_count; i++) {
        const Wire__Record *record = node_record(i);
        if (!record->slices)
            continue;
        cr_assert(record->slices->from_age_us == reach_us && record->slices->length_us == 1600000);
        reach_us += record->slices->n_busiest_ms * record->slices->length_us;
        cr_assert_eq(reach_us, record->timeline->age_us[record->timeline->n_age_us - 1]);
    }
    cr_assert_gt(reach_us, 485000000);
}
