#include "proto/trace.h"

#include "proto/codec.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static struct trace_event events[TRACE_BLOCK_EVENTS];

static uint32_t below(uint32_t limit)
{
    return (uint32_t)lrand48() % limit;
}

static void make_events(uint32_t count, uint32_t tags)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct trace_event *before = i ? &events[i - 1] : &(struct trace_event){0};
        const bool same_call = below(4) == 0;
        const uint64_t start_ns = before->end_ns + below(1000);
        events[i] = (struct trace_event){
            .shape = {UINT64_MAX - below(2), 4, 77, 4096, (int32_t)below(5) + TRACE_NOBODY,
                      (int32_t)below(tags), 4, TRACE_SEND, same_call ? TRACE_SAME_CALL : 0},
            .start_ns = same_call && i ? before->start_ns : start_ns,
            .end_ns = same_call && i ? before->end_ns : start_ns + below(1 << 30),
            .sent_bytes = (uint64_t)below(1 << 30) << 8,
            .received_bytes = below(3),
            .request = (uint32_t)mrand48(),
            .number = (uint32_t)mrand48()};
    }
}

Test(trace, any_block_comes_back_as_it_was)
{
    srand48(15);
    struct error err;
    struct codec *codec = codec_create(&err);
    struct trace_block read = {0};
    for (uint32_t round = 0; round < 40; round++) {
        const uint32_t count = round % 4 ? 1 + below(TRACE_BLOCK_EVENTS) : TRACE_BLOCK_EVENTS;
        make_events(count, round % 2 ? 3 : INT32_MAX);
        const struct trace_position position = {below(1 << 22), below(TRACE_THREADS), round};
        struct frame frame;
        cr_assert_eq(trace_block_encode(codec, 9, position,
                                        &(struct trace_block){5, 6, 7, events, count}, &frame,
                                        &err),
                     0);
        cr_assert_eq(frame_parse(frame.bytes, frame.size, &frame, &err), FRAME_WHOLE);
        const struct trace_position found = trace_position_of(&frame.header);
        cr_assert_arr_eq(&found, &position, sizeof position);
        cr_assert_eq(trace_block_decode(codec, &frame, &read, &err), 0, "%s", err.text);
        cr_assert(read.events_before == 5 && read.init_ns == 6 && read.origin_unix_ns == 7);
        cr_assert(read.count == count && memcmp(read.events, events, count * sizeof *events) == 0);
    }
    free(read.events);
    codec_destroy(codec);
}
