#include "client/hook/segment/arrivals.h"
#include "client/hook/waits/channels.h"

#include <criterion/criterion.h>

enum { CAPACITY = 256, CALLS = 1000 * 1000, SPAN_TICKS = 1000 };

static struct segment_arrivals table;

static void offer(struct arrivals_writer *arrivals, uint32_t position, uint64_t span_ticks)
{
    const struct segment_arrival row = {
        .span_ticks = span_ticks, .phase = position * CHANNEL_PHASE_STEP, .meeting = position};
    const struct segment_arrival call[] = {row, row};
    arrivals_add(arrivals, call, 2);
}

static bool has(const struct segment_arrivals *sample, uint32_t position)
{
    for (uint32_t i = 0; i < sample->head.used; i++)
        if (sample->rows[i].meeting == position)
            return true;
    return false;
}

Test(arrivals, a_bounded_sample_stands_for_all_calls_and_has_the_long_one)
{
    struct arrivals_writer arrivals;
    arrivals_open(&arrivals, &table, CAPACITY, 1);
    for (uint32_t position = 1; position <= CALLS; position++)
        offer(&arrivals, position,
              position == 1234 ? (uint64_t)CALLS * SPAN_TICKS / 20 : SPAN_TICKS);
    cr_assert(table.head.used > CAPACITY / 2 && table.head.used <= CAPACITY);
    cr_expect_eq(table.head.generation % 2, 0);
    cr_expect(has(&table, 1234));
    for (uint32_t i = 0; i < table.head.used; i += 2)
        cr_expect_eq(table.rows[i].meeting, table.rows[i + 1].meeting);
    const double calls =
        (table.head.used / 2.0 - 1) * (double)table.head.threshold_ticks / SPAN_TICKS;
    cr_expect_float_eq(calls, CALLS, 0.03 * CALLS);
}

Test(arrivals, a_rank_with_less_room_keeps_only_what_its_peer_keeps)
{
    static struct segment_arrivals smaller;
    struct arrivals_writer own, peer;
    arrivals_open(&own, &smaller, CAPACITY / 4, 1);
    arrivals_open(&peer, &table, CAPACITY, 1);
    for (uint32_t position = 1; position <= CALLS / 10; position++) {
        offer(&own, position, SPAN_TICKS + position % 100);
        offer(&peer, position, SPAN_TICKS);
    }
    cr_assert_gt(smaller.head.used, 0);
    for (uint32_t i = 0; i < smaller.head.used; i++)
        cr_expect(has(&table, smaller.rows[i].meeting));
}

Test(arrivals, without_room_nothing_is_kept)
{
    struct arrivals_writer arrivals;
    arrivals_open(&arrivals, &table, 0, 1);
    offer(&arrivals, 1, UINT64_MAX);
    cr_expect_eq(table.head.used, 0);
}
