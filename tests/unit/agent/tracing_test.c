#include "node.h"
#include "proto/function.h"
#include "proto/segment_trace.h"
#include "proto/trace.h"

#include <criterion/criterion.h>
#include <unistd.h>

TestSuite(tracing, .init = node_start, .fini = node_stop);

enum { MOST_EVENTS = 16 };

struct found {
    struct trace_event events[MOST_EVENTS];
    size_t count;
    size_t marks;
};

static struct segment_ring_head *head_of(struct forged rank)
{
    return (void *)((char *)rank.segment + segment_ring_offset(0));
}

static void forge_send(struct forged rank, uint64_t start_ns, uint64_t end_ns, int32_t tag)
{
    struct ring_event *rows = (void *)((char *)head_of(rank) + SEGMENT_RING_ALIGNMENT);
    rows[head_of(rank)->written++] =
        (struct ring_event){.start_ticks = start_ns,
                            .end_ticks = end_ns,
                            .site_word = (union segment_site){.function = FUNCTION_Send}.word,
                            .tag = tag,
                            .operation = TRACE_SEND};
}

static struct found found_so_far(void)
{
    struct found found = {0};
    struct trace_block block = {0};
    struct error err;
    for (const struct frame *frame = node.records; frame < node.records + node.record_count;
         frame++) {
        if (frame->header.kind != FRAME_TRACE)
            continue;
        cr_assert_eq(node.records[0].header.kind, FRAME_DETAIL);
        cr_assert_eq(frame->owner, NODE_UID);
        found.marks += frame->header.final;
        if (frame->header.final)
            continue;
        cr_assert_eq(trace_block_decode(node.codec, frame, &block, &err), 0, "%s", err.text);
        cr_assert_leq(found.count + block.count, MOST_EVENTS);
        memcpy(found.events + found.count, block.events, block.count * sizeof *block.events);
        found.count += block.count;
    }
    free(block.events);
    return found;
}

static struct found await_marks(struct part *part, size_t marks)
{
    for (; found_so_far().marks < marks; usleep(5000))
        part_advance(part, clock_ns(CLOCK_MONOTONIC), PART_WHEN_DUE);
    return found_so_far();
}

static struct segment_trace_control order_window(struct part *part, struct forged rank)
{
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    part_trace_window(part, now_ns, now_ns + 20 * NS_PER_MS);
    const struct segment_trace_control order = rank.segment->control.trace;
    cr_assert_geq(order.from_ticks, now_ns + SEGMENT_STOP_NOTICE_MS * NS_PER_MS);
    cr_assert_eq(order.until_ticks - order.from_ticks, 20 * NS_PER_MS);
    return order;
}

static void expect_event(const struct trace_event *event, enum trace_operation operation,
                         int32_t tag, uint64_t start_ns, uint64_t end_ns)
{
    cr_expect_eq(event->shape.operation, operation);
    cr_expect_eq(event->shape.tag, tag);
    cr_expect_eq(event->start_ns, start_ns);
    cr_expect_eq(event->end_ns, end_ns);
}

Test(tracing, each_window_has_its_own_events_between_gaps)
{
    const struct forged rank = forge(0, 1, NS_PER_S);
    struct part *part = node_part_start(rank);
    const struct segment_trace_control first = order_window(part, rank);
    forge_send(rank, first.from_ticks - 50, first.from_ticks + 10, 1);
    forge_send(rank, first.until_ticks + 10, first.until_ticks + 20, 2);
    await_marks(part, 1);

    const struct segment_trace_control second = order_window(part, rank);
    rank.segment->threads[0].activity = (struct segment_activity){
        .call_start_ticks = first.until_ticks + 30, .call_site.function = FUNCTION_Barrier};
    const struct found found = await_marks(part, 2);

    cr_assert_eq(found.count, 6);
    const struct trace_event *events = found.events;
    expect_event(&events[0], TRACE_GAP, TRACE_GAP_UNTRACED, rank.segment->identity.init_end_ticks,
                 first.from_ticks);
    expect_event(&events[1], TRACE_SEND, 1, first.from_ticks, first.from_ticks + 10);
    expect_event(&events[2], TRACE_GAP, TRACE_GAP_UNTRACED, first.until_ticks, first.until_ticks);
    expect_event(&events[3], TRACE_GAP, TRACE_GAP_UNTRACED, first.until_ticks, second.from_ticks);
    expect_event(&events[4], TRACE_COLLECTIVE, FUNCTION_Barrier, second.from_ticks,
                 second.until_ticks);
    cr_expect(events[4].shape.flags & TRACE_UNFINISHED);
    node_part_stop(part);
}

Test(tracing, a_call_that_outlasts_a_window_does_not_keep_the_ring)
{
    const struct forged rank = forge(0, 1, NS_PER_S);
    struct part *part = node_part_start(rank);
    const struct segment_trace_control order = order_window(part, rank);
    await_marks(part, 1);
    forge_send(rank, order.until_ticks - 10, order.until_ticks + NS_PER_MS, 1);
    cr_expect_geq(rank.segment->control.trace.drained[0], head_of(rank)->written);
    order_window(part, rank);
    cr_expect_eq(rank.segment->control.trace.drained[0], head_of(rank)->written);
    node_part_stop(part);
}

Test(tracing, an_order_does_not_cut_the_call_that_a_rank_with_last_events_is_in)
{
    const struct forged rank = forge(0, 1, NS_PER_S);
    const uint64_t init_ns = rank.segment->identity.init_end_ticks;
    rank.segment->identity.trace = SEGMENT_TRACE_LAST;
    forge_send(rank, init_ns + 10, init_ns + 20, 1);
    rank.segment->threads[0].activity = (struct segment_activity){
        .call_start_ticks = init_ns + 30, .call_site.function = FUNCTION_Barrier};
    struct part *part = node_part_start(rank);
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    part_trace_window(part, now_ns, now_ns + 60 * NS_PER_S);
    part_advance(part, now_ns, PART_DETAIL_NOW);
    const struct found found = found_so_far();
    cr_assert_eq(found.count, 1);
    expect_event(&found.events[0], TRACE_SEND, 1, init_ns + 10, init_ns + 20);
    node_part_stop(part);
}

Test(tracing, a_window_is_a_gap_from_a_cap_on_and_none_is_taken_after_it)
{
    const struct forged rank = forge(0, 1, NS_PER_S);
    struct part *part = node_part_start(rank);
    const struct segment_trace_control order = order_window(part, rank);
    const uint64_t cap_ns = order.from_ticks + 10;
    rank.segment->live.status[0].window.until_ticks = cap_ns;
    rank.segment->live.status[0].window.cap = SEGMENT_CAP_TIME;
    part_advance(part, clock_ns(CLOCK_MONOTONIC), PART_DETAIL_NOW);
    const struct found found = await_marks(part, 1);
    cr_assert_eq(found.count, 3);
    expect_event(&found.events[1], TRACE_GAP, TRACE_GAP_PAUSE, cap_ns, order.until_ticks);

    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    part_advance(part, now_ns, PART_DETAIL_NOW);
    part_trace_window(part, now_ns, now_ns + NS_PER_MS);
    cr_expect_eq(await_marks(part, 2).count, 3);
    node_part_stop(part);
}

Test(tracing, a_part_that_ends_inside_a_window_marks_it_before_its_last_record)
{
    const struct forged rank = forge(0, 1, NS_PER_S);
    struct part *part = node_part_start(rank);
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    part_trace_window(part, now_ns, now_ns + 60 * NS_PER_S);
    forge_finalize(rank, NS_PER_S);
    cr_assert_eq(part_advance(part, now_ns, PART_DETAIL_NOW), PART_OVER);
    cr_expect_eq(found_so_far().marks, 1);
    cr_expect_eq(node.records[node.record_count - 1].header.kind, FRAME_DETAIL);
    node_part_stop(part);
}

Test(tracing, a_new_agent_goes_on_where_the_last_one_stopped)
{
    const struct forged rank = forge(0, 1, NS_PER_S);
    const uint64_t init_ns = rank.segment->identity.init_end_ticks;
    rank.segment->identity.trace = SEGMENT_TRACE_WHOLE;
    forge_send(rank, init_ns + 10, init_ns + 20, 1);
    node_offer(rank.fd);
    node_detail_now();
    forge_send(rank, init_ns + 30, init_ns + 40, 2);
    node_restart();
    node_offer(rank.fd);
    node_detail_now();

    const struct found found = found_so_far();
    cr_assert_eq(found.count, 3);
    expect_event(&found.events[0], TRACE_SEND, 1, init_ns + 10, init_ns + 20);
    expect_event(&found.events[1], TRACE_GAP, TRACE_GAP_MISSING, init_ns + 30, init_ns + 30);
    expect_event(&found.events[2], TRACE_SEND, 2, init_ns + 30, init_ns + 40);
}

Test(tracing, an_untraced_rank_has_no_trace_whatever_its_ring_holds)
{
    const struct forged rank = forge(0, 1, NS_PER_S);
    forge_send(rank, 1, 2, 3);
    node_offer(rank.fd);
    node_detail_now();
    cr_expect_eq(node_count(FRAME_TRACE), 0);
}
