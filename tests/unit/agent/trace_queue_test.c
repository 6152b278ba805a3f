#include "agentd/deliver/trace_queue.h"

#include <criterion/criterion.h>

enum { BLOCK_BYTES = 10000, ROOM_BLOCKS = 10, ADA = 1, BOB = 2 };

static struct trace_queue *create(void)
{
    return trace_queue_create(ROOM_BLOCKS * BLOCK_BYTES + BLOCK_BYTES / 2, &(struct error){0});
}

static size_t add(struct trace_queue *queue, uint32_t uid, uint64_t part, uint64_t count)
{
    static uint8_t bytes[BLOCK_BYTES];
    size_t lost = 0;
    for (uint64_t block = 0; block < count; block++) {
        bytes[BLOCK_BYTES - 1] = (uint8_t)block;
        lost += trace_queue_add(
            queue, &(struct frame){{FRAME_TRACE, false, part, block}, bytes, sizeof bytes, uid});
    }
    return lost;
}

static void expect(struct trace_queue *queue, uint64_t part, uint64_t block)
{
    struct frame frame;
    cr_assert(trace_queue_take(queue, &frame));
    cr_assert(frame.header.part == part && frame.header.sequence == block, "got %lu of part %lu",
              frame.header.sequence, frame.header.part);
    cr_assert_eq(frame.bytes[BLOCK_BYTES - 1], block);
}

Test(trace_queue, a_flood_loses_its_own_oldest_blocks_and_nobody_elses)
{
    struct trace_queue *queue = create();
    cr_assert_eq(add(queue, ADA, 1, 3), 0);
    cr_assert_eq(add(queue, BOB, 2, 100), 93);
    for (uint64_t block = 0; block < 7; block++) {
        if (block < 3)
            expect(queue, 1, block);
        expect(queue, 2, 93 + block);
    }
    cr_assert(!trace_queue_take(queue, &(struct frame){0}));
    trace_queue_destroy(queue);
}

Test(trace_queue, many_parts_give_a_user_no_more_room_and_no_more_turns)
{
    struct trace_queue *queue = create();
    for (uint64_t part = 10; part < 20; part++)
        cr_assert_eq(add(queue, BOB, part, 1), 0);
    cr_assert_eq(add(queue, ADA, 1, 4), 4);
    for (uint64_t block = 0; block < 4; block++) {
        expect(queue, 14 + block, 0);
        expect(queue, 1, block);
    }
    trace_queue_destroy(queue);
}

Test(trace_queue, a_part_can_be_emptied_out_of_turn)
{
    struct trace_queue *queue = create();
    add(queue, ADA, 1, 1);
    add(queue, ADA, 2, 2);
    struct frame frame;
    for (uint64_t block = 0; block < 2; block++)
        cr_assert(trace_queue_take_of_part(queue, 2, &frame) && frame.header.sequence == block);
    cr_assert(!trace_queue_take_of_part(queue, 2, &frame));
    expect(queue, 1, 0);
    trace_queue_destroy(queue);
}
