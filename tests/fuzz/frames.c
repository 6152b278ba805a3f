/* Frames and messages as bytes: a real one that is damaged before or after it is compressed and
 * sealed, or any bytes at all. A message that is accepted survives being encoded again. */
#include "proto/limits.h"
#include "tests/fuzz/support/edit.h"
#include "tests/fuzz/support/samples.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { ROOM_BYTES = 512 * 1024 };

static const void *decode(struct codec *codec, const struct frame *frame, struct error *err)
{
    if (frame->header.kind == FRAME_HELLO)
        return codec_decode_hello(codec, frame, err);
    if (frame->header.kind == FRAME_ACK)
        return codec_decode_ack(codec, frame, err);
    return codec_decode_record(codec, frame, err);
}

/* protobuf-c reads the field number 0 if it is padded, but cannot read it as it then writes it. */
static bool has_field_zero(const ProtobufCMessage *message)
{
    bool found = false;
    for (size_t i = 0; i < message->n_unknown_fields; i++)
        found |= message->unknown_fields[i].tag == 0;
    for (size_t f = 0; f < message->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[f];
        const struct edit_column column = edit_column_of(message, field);
        const ProtobufCMessage *const *inner = (const void *)column.cells;
        for (size_t i = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && i < column.count; i++)
            found |= inner[i] && has_field_zero(inner[i]);
    }
    return found;
}

static void *take(void *used, size_t size)
{
    static uint64_t arena[1 << 20];
    size_t *words = used;
    const size_t start = *words;
    *words += size / sizeof *arena + 1;
    return *words <= COUNT_OF(arena) ? arena + start : NULL;
}

static void keep(void *used, void *pointer)
{
    (void)used;
    (void)pointer;
}

static void check_lean(struct codec *codec, const struct frame *frame)
{
    struct error err;
    const ProtobufCAllocator allocator = {take, keep, &(size_t){0}};
    const bool accepted = codec_decode_record(codec, frame, &err);
    REQUIRE(codec_decode_lean(codec, frame, &allocator, &err) || !accepted, "%s", err.text);
}

static void check_message(const struct frame *frame)
{
    struct codec *codec = samples_get()->codec;
    struct error err = {""};
    check_lean(codec, frame);
    const ProtobufCMessage *message = decode(codec, frame, &err);
    if (!fuzz_accepted(message, &err) || has_field_zero(message))
        return;
    const size_t size = protobuf_c_message_get_packed_size(message);
    struct frame again;
    REQUIRE(codec_encode(codec, &frame->header, message, &again, &err) == 0 &&
                (message = decode(codec, &again, &err)),
            "%s", err.text);
    REQUIRE(protobuf_c_message_get_packed_size(message) == size, "the message has changed");
}

/* The copy has no slack, so that reading past its end shows. */
static void check_stream(struct input stream)
{
    uint8_t *bytes = memcpy(malloc(stream.size + !stream.size), stream.bytes, stream.size);
    for (size_t at = 0; at < stream.size;) {
        const size_t left = stream.size - at;
        struct frame frame;
        struct error err = {""};
        const enum frame_status status = frame_parse(bytes + at, left, &frame, &err);
        if (fuzz_accepted(status == FRAME_WHOLE || status == FRAME_PARTIAL, &err))
            REQUIRE((status == FRAME_WHOLE) == (frame.size <= left) &&
                        frame.size <= FRAME_HEADER_BYTES + LIMIT_PAYLOAD_BYTES,
                    "a frame of %zu in %zu bytes", frame.size, left);
        if (status == FRAME_WHOLE)
            check_message(&frame);
        const size_t step =
            status == FRAME_WHOLE ? frame.size : frame_skip_damage(bytes + at, left);
        REQUIRE(step > 0 && step <= left, "a step of %zu in %zu bytes", step, left);
        at += step;
    }
    free(bytes);
}

static struct input damaged(uint8_t *bytes, size_t size, struct input *input)
{
    while (input->size > 0)
        size = samples_damage(bytes, size, ROOM_BYTES, input);
    return (struct input){bytes, size};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { ANY_MESSAGE, DAMAGED_MESSAGE, DAMAGED_PAYLOAD, DAMAGED_FRAME, WAYS };
    static uint8_t bytes[ROOM_BYTES];
    struct input input = {data, size};
    const struct samples *samples = samples_get();
    const size_t way = input_below(&input, WAYS);
    struct frame frame = samples->records[input_below(&input, samples->count)].frame;
    if (way == ANY_MESSAGE) {
        frame.header.kind = (enum frame_kind)input_below(&input, FRAME_ACK + 2);
        frame = samples_frame(&frame.header, input);
    } else if (way == DAMAGED_MESSAGE) {
        const size_t plain = ZSTD_decompress(bytes, sizeof bytes, frame.bytes + FRAME_HEADER_BYTES,
                                             frame.size - FRAME_HEADER_BYTES);
        REQUIRE(!ZSTD_isError(plain), "a sample is too large");
        frame = samples_frame(&frame.header, damaged(bytes, plain, &input));
    } else {
        frame.size = damaged(memcpy(bytes, frame.bytes, frame.size), frame.size, &input).size;
        frame.bytes = bytes;
        if (way == DAMAGED_PAYLOAD && frame.size >= FRAME_HEADER_BYTES)
            frame_seal(bytes, &frame.header, (uint32_t)(frame.size - FRAME_HEADER_BYTES));
    }
    check_stream((struct input){frame.bytes, frame.size});
    return 0;
}
