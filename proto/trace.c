#include "proto/trace.h"

#include "common/saturating.h"
#include "proto/codec.h"
#include "proto/function.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(struct trace_shape) == 32, "shapes are compared as bytes");

#define LATEST_NS (UINT64_C(1) << 62)

/* X(type of the column, name in both the message and the struct) */
/* clang-format off */
#define SHAPE_COLUMNS(X)                                                                      \
    X(uint64_t, communicator) X(uint32_t, members) X(uint32_t, module) X(uint32_t, offset)    \
    X(int32_t, peer) X(int32_t, tag) X(uint32_t, function) X(uint32_t, operation)             \
    X(uint32_t, flags)
#define EVENT_COLUMNS(X)                                                                      \
    X(uint32_t, shape) X(uint64_t, pause_ns) X(uint64_t, duration_ns) X(uint64_t, sent_bytes) \
    X(uint64_t, received_bytes) X(uint32_t, request) X(int32_t, number_step)
/* clang-format on */

enum { SLOT_BITS = 11 };

struct columns {
#define X(type, name) type name[TRACE_BLOCK_EVENTS];
    SHAPE_COLUMNS(X)
    EVENT_COLUMNS(X)
#undef X
    uint32_t shape_count;
    const struct trace_event *latest[TRACE_BLOCK_EVENTS]; /* of each shape */
    uint16_t slots[1 << SLOT_BITS]; /* a shape plus 1. After a collision one is listed twice. */
};

static void add_shape(struct columns *columns, const struct trace_event *event, uint32_t row)
{
    uint64_t words[4];
    memcpy(words, &event->shape, sizeof words);
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    const uint64_t hash = (((words[0] * odd + words[1]) * odd + words[2]) * odd + words[3]) * odd;
    uint16_t *slot = &columns->slots[hash >> (64 - SLOT_BITS)];
    const struct trace_event *latest = *slot ? columns->latest[*slot - 1] : NULL;
    if (!latest || memcmp(&latest->shape, words, sizeof words) != 0) {
#define X(type, name) columns->name[columns->shape_count] = event->shape.name;
        SHAPE_COLUMNS(X)
#undef X
        *slot = (uint16_t)++columns->shape_count;
        latest = NULL;
    }
    columns->shape[row] = *slot - 1U;
    columns->number_step[row] = (int32_t)(event->number - (latest ? latest->number : 0));
    columns->latest[*slot - 1] = event;
}

static void fill_columns(struct columns *columns, const struct trace_block *block)
{
    columns->shape_count = 0;
    memset(columns->slots, 0, sizeof columns->slots);
    uint64_t now_ns = 0;
    for (uint32_t row = 0; row < block->count; row++) {
        const struct trace_event *event = &block->events[row];
        add_shape(columns, event, row);
        const bool repeats = row > 0 && (event->shape.flags & TRACE_SAME_CALL);
        const uint64_t start_ns = repeats ? now_ns : max_u64(event->start_ns, now_ns);
        const uint64_t end_ns = repeats ? now_ns : max_u64(event->end_ns, start_ns);
        columns->pause_ns[row] = start_ns - now_ns;
        columns->duration_ns[row] = end_ns - start_ns;
        now_ns = end_ns;
        columns->sent_bytes[row] = min_u64(event->sent_bytes, SATURATING_MAX);
        columns->received_bytes[row] = min_u64(event->received_bytes, SATURATING_MAX);
        columns->request[row] = event->request;
    }
}

int trace_block_encode(struct codec *codec, uint64_t part, struct trace_position position,
                       const struct trace_block *block, struct frame *frame, struct error *err)
{
    struct columns *columns = codec_scratch(codec, sizeof *columns, err);
    if (!columns)
        return -1;
    fill_columns(columns, block);
    Wire__TraceBlock message = WIRE__TRACE_BLOCK__INIT;
    message.events_before = block->events_before;
    message.init_ns = block->init_ns;
    message.origin_unix_ns = block->origin_unix_ns;
#define X(type, name) message.name = columns->name, message.n_##name = columns->shape_count;
    SHAPE_COLUMNS(X)
#undef X
#define X(type, name) message.name = columns->name, message.n_##name = block->count;
    EVENT_COLUMNS(X)
#undef X
    const struct frame_header header = {FRAME_TRACE, false, part, trace_position_packed(position)};
    return codec_encode(codec, &header, &message.base, frame, err);
}

static bool has_sound_shapes(const Wire__TraceBlock *message)
{
    bool sound = message->n_shape - 1 < TRACE_BLOCK_EVENTS &&
                 message->n_function <= message->n_shape && message->init_ns < LATEST_NS;
#define X(type, name) sound &= message->n_##name == message->n_function;
    SHAPE_COLUMNS(X)
#undef X
#define X(type, name) sound &= message->n_##name == message->n_shape;
    EVENT_COLUMNS(X)
#undef X
    for (size_t i = 0; sound && i < message->n_function; i++)
        sound = message->function[i] < FUNCTION_ID_LIMIT && message->flags[i] <= UINT8_MAX &&
                message->operation[i] < TRACE_OPERATION_COUNT && message->peer[i] >= TRACE_NOBODY &&
                message->peer[i] < LIMIT_WORLD_SIZE && message->members[i] <= LIMIT_WORLD_SIZE;
    return sound;
}

static bool fill_events(struct trace_event *events, const Wire__TraceBlock *message)
{
    uint32_t numbers[TRACE_BLOCK_EVENTS] = {0};
    uint64_t start_ns = 0, end_ns = 0;
    for (size_t row = 0; row < message->n_shape; row++) {
        const uint32_t shape = message->shape[row];
        if (shape >= message->n_function ||
            (message->pause_ns[row] | message->duration_ns[row] | end_ns) >= LATEST_NS ||
            max_u64(message->sent_bytes[row], message->received_bytes[row]) > SATURATING_MAX)
            return false;
        if (row == 0 || !(message->flags[shape] & TRACE_SAME_CALL)) {
            start_ns = end_ns + message->pause_ns[row];
            end_ns = start_ns + message->duration_ns[row];
        }
        numbers[shape] += (uint32_t)message->number_step[row];
        events[row] = (struct trace_event){
#define X(type, name) .shape.name = (__typeof__(events->shape.name))message->name[shape],
            SHAPE_COLUMNS(X)
#undef X
                .start_ns = start_ns,
            .end_ns = end_ns,
            .sent_bytes = message->sent_bytes[row],
            .received_bytes = message->received_bytes[row],
            .request = message->request[row],
            .number = numbers[shape]};
    }
    return end_ns < LATEST_NS;
}

int trace_block_decode(struct codec *codec, const struct frame *frame, struct trace_block *block,
                       struct error *err)
{
    block->count = 0;
    const Wire__TraceBlock *message = codec_decode_trace_block(codec, frame, err);
    if (!message)
        return -1;
    if (!has_sound_shapes(message))
        return error_set(err, "a block of a trace has columns that do not fit together");
    struct trace_event *events = reallocarray(block->events, message->n_shape, sizeof *events);
    if (!events)
        return error_set(err, "out of memory for a block of a trace");
    block->events = events;
    if (!fill_events(events, message))
        return error_set(err, "a block of a trace has an event that is out of range");
    *block = (struct trace_block){message->events_before, message->init_ns, message->origin_unix_ns,
                                  events, (uint32_t)message->n_shape};
    return 0;
}
