/* codec.c - a small frame can ask for a lot of memory: zstd expands it, and protobuf-c expands
 * that again. The first is bounded by LIMIT_MESSAGE_BYTES, the second by an arena of fixed size.
 *
 * A large detail's breakdowns go in an annex: a second zstd frame, with a record that has nothing
 * else. Protobuf merges the two when they are read as one, and a lean reader stops at the first. */
#include "proto/codec.h"

#include "proto/check.h"
#include "proto/limits.h"
#include "proto/skip_fields.h"

#include <stdlib.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 1,
    /* A one-byte varint unpacks to eight bytes. The slack holds the messages' own structs, of
     * which each region has some. */
    ARENA_BYTES_PER_BYTE = 9,
    REGION_BYTES = 2 * (sizeof(Wire__Region) + sizeof(Wire__RegionTotals) +
                        sizeof(Wire__Functions) + sizeof(Wire__Peers) + sizeof(Wire__Breakdowns)),
    ARENA_SLACK_BYTES = 256 * 1024 + LIMIT_REGIONS * REGION_BYTES,
    ARENA_ALIGNMENT = 8,
    LEAST_ANNEX_ROWS = 512,
    ANNEX_OVERHEAD_BYTES = 256,
};

struct buffer {
    uint8_t *bytes;
    size_t size;
};

struct codec {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    struct buffer packed;
    struct buffer framed;
    struct buffer arena;
    size_t arena_used;
};

static int buffer_reserve(struct buffer *buffer, size_t size, struct error *err)
{
    if (buffer->bytes && size <= buffer->size)
        return 0;
    free(buffer->bytes);
    buffer->size = size + size / 4 + 1;
    buffer->bytes = malloc(buffer->size);
    return buffer->bytes ? 0 : error_set(err, "out of memory for a message of %zu bytes", size);
}

struct codec *codec_create(struct error *err)
{
    struct codec *codec = calloc(1, sizeof *codec);
    if (codec) {
        codec->compressor = ZSTD_createCCtx();
        codec->decompressor = ZSTD_createDCtx();
        if (codec->compressor && codec->decompressor)
            return codec;
    }
    error_describe(err, "out of memory");
    codec_destroy(codec);
    return NULL;
}

void codec_destroy(struct codec *codec)
{
    if (!codec)
        return;
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    free(codec->packed.bytes);
    free(codec->framed.bytes);
    free(codec->arena.bytes);
    free(codec);
}

/* Adds to the payload. The buffers have room. */
static int compress(struct codec *codec, const ProtobufCMessage *message, size_t *payload_bytes,
                    struct error *err)
{
    const size_t size = protobuf_c_message_pack(message, codec->packed.bytes);
    const size_t at = FRAME_HEADER_BYTES + *payload_bytes;
    const size_t added =
        ZSTD_compressCCtx(codec->compressor, codec->framed.bytes + at, codec->framed.size - at,
                          codec->packed.bytes, size, COMPRESSION_LEVEL);
    if (ZSTD_isError(added))
        return error_set(err, "cannot compress: %s", ZSTD_getErrorName(added));
    *payload_bytes += added;
    return 0;
}

static int compress_with_annex(struct codec *codec, const Wire__Record *whole,
                               size_t *payload_bytes, struct error *err)
{
    Wire__Record lean = *whole, annex = WIRE__RECORD__INIT;
    Wire__Detail lean_detail = *whole->detail, annex_detail = WIRE__DETAIL__INIT;
    lean.detail = &lean_detail;
    annex.detail = &annex_detail;
    annex_detail.breakdowns = lean_detail.breakdowns;
    lean_detail.breakdowns = NULL;
    return compress(codec, &lean.base, payload_bytes, err) == 0
               ? compress(codec, &annex.base, payload_bytes, err)
               : -1;
}

static bool needs_annex(const ProtobufCMessage *message)
{
    const Wire__Detail *detail = message->descriptor == &wire__record__descriptor
                                     ? ((const Wire__Record *)message)->detail
                                     : NULL;
    return detail && detail->breakdowns && detail->breakdowns->by_site &&
           detail->breakdowns->by_site->n_key >= LEAST_ANNEX_ROWS;
}

int codec_encode(struct codec *codec, const struct frame_header *header,
                 const ProtobufCMessage *message, struct frame *frame, struct error *err)
{
    const size_t size = protobuf_c_message_get_packed_size(message) + ANNEX_OVERHEAD_BYTES;
    if (size > LIMIT_MESSAGE_BYTES)
        return error_set(err, "a message of %zu bytes is over the limit of %d", size,
                         LIMIT_MESSAGE_BYTES);
    size_t payload_bytes = 0;
    if (buffer_reserve(&codec->packed, size, err) != 0 ||
        buffer_reserve(&codec->framed, FRAME_HEADER_BYTES + ZSTD_compressBound(size), err) != 0 ||
        (needs_annex(message)
             ? compress_with_annex(codec, (const Wire__Record *)message, &payload_bytes, err)
             : compress(codec, message, &payload_bytes, err)) != 0)
        return -1;
    if (payload_bytes > LIMIT_PAYLOAD_BYTES)
        return error_set(err, "a frame of %zu bytes is over the limit of %d", payload_bytes,
                         LIMIT_PAYLOAD_BYTES);
    frame_seal(codec->framed.bytes, header, (uint32_t)payload_bytes);
    *frame = (struct frame){.header = *header,
                            .bytes = codec->framed.bytes,
                            .size = FRAME_HEADER_BYTES + payload_bytes};
    return 0;
}

static void *arena_take(void *context, size_t size)
{
    struct codec *codec = context;
    const size_t start = (codec->arena_used + ARENA_ALIGNMENT - 1) & ~(size_t)(ARENA_ALIGNMENT - 1);
    if (start > codec->arena.size || size > codec->arena.size - start)
        return NULL;
    codec->arena_used = start + size;
    return codec->arena.bytes + start;
}

static void arena_keep(void *context, void *pointer)
{
    (void)context;
    (void)pointer;
}

enum reach { WITHOUT_ANNEX, WITH_ANNEX };

static int decompress(struct codec *codec, const struct frame *frame, enum reach reach,
                      size_t *size, struct error *err)
{
    const uint8_t *payload = frame->bytes + FRAME_HEADER_BYTES;
    size_t payload_bytes = frame->size - FRAME_HEADER_BYTES;
    const size_t first_bytes = ZSTD_findFrameCompressedSize(payload, payload_bytes);
    if (ZSTD_isError(first_bytes))
        return error_set(err, "the payload is not zstd data: %s", ZSTD_getErrorName(first_bytes));
    if (reach == WITHOUT_ANNEX)
        payload_bytes = first_bytes;
    const uint64_t stated = ZSTD_getFrameContentSize(payload, first_bytes);
    const uint64_t annex =
        first_bytes < payload_bytes
            ? ZSTD_getFrameContentSize(payload + first_bytes, payload_bytes - first_bytes)
            : 0;
    if (stated > LIMIT_MESSAGE_BYTES || annex > LIMIT_MESSAGE_BYTES - stated)
        return error_set(err, "the payload is not zstd data of at most %d bytes",
                         LIMIT_MESSAGE_BYTES);
    if (buffer_reserve(&codec->packed, stated + annex, err) != 0)
        return -1;
    *size = ZSTD_decompressDCtx(codec->decompressor, codec->packed.bytes, stated + annex, payload,
                                payload_bytes);
    if (ZSTD_isError(*size))
        return error_set(err, "cannot decompress: %s", ZSTD_getErrorName(*size));
    return 0;
}

static int check_kind(const struct frame *frame, bool right_kind,
                      const ProtobufCMessageDescriptor *type, struct error *err)
{
    return right_kind ? 0
                      : error_set(err, "a frame of kind %u is not a %s", frame->header.kind,
                                  type->short_name);
}

static const void *decode(struct codec *codec, const struct frame *frame, bool right_kind,
                          const ProtobufCMessageDescriptor *type, struct error *err)
{
    size_t size;
    if (check_kind(frame, right_kind, type, err) != 0 ||
        decompress(codec, frame, WITH_ANNEX, &size, err) != 0 ||
        buffer_reserve(&codec->arena, size * ARENA_BYTES_PER_BYTE + ARENA_SLACK_BYTES, err) != 0)
        return NULL;
    codec->arena_used = 0;
    ProtobufCAllocator allocator = {arena_take, arena_keep, codec};
    const void *message = protobuf_c_message_unpack(type, &allocator, size, codec->packed.bytes);
    if (!message)
        error_describe(err, "the payload is not a %s", type->short_name);
    return message;
}

const Wire__Record *codec_decode_record(struct codec *codec, const struct frame *frame,
                                        struct error *err)
{
    const Wire__Record *record =
        decode(codec, frame, frame_is_record(frame->header.kind), &wire__record__descriptor, err);
    return record && check_record(&frame->header, record, err) == 0 ? record : NULL;
}

struct limited {
    const ProtobufCAllocator *source;
    size_t left_bytes;
};

static void *limited_take(void *context, size_t size)
{
    struct limited *limited = context;
    if (size > limited->left_bytes)
        return NULL;
    limited->left_bytes -= size;
    return limited->source->alloc(limited->source->allocator_data, size);
}

const Wire__Record *codec_decode_lean(struct codec *codec, const struct frame *frame,
                                      const ProtobufCAllocator *allocator, struct error *err)
{
    const ProtobufCMessageDescriptor *type = &wire__record__descriptor;
    size_t size;
    if (check_kind(frame, frame_is_record(frame->header.kind), type, err) != 0 ||
        decompress(codec, frame, WITHOUT_ANNEX, &size, err) != 0)
        return NULL;
    struct limited limited = {allocator, size * ARENA_BYTES_PER_BYTE + ARENA_SLACK_BYTES};
    if (frame->header.kind == FRAME_DETAIL)
        size = skip_fields(type, &wire__breakdowns__descriptor, codec->packed.bytes, size);
    const Wire__Record *record = wire__record__unpack(
        &(ProtobufCAllocator){limited_take, arena_keep, &limited}, size, codec->packed.bytes);
    if (!record)
        error_describe(err, "the payload is not a %s, or memory ran out", type->short_name);
    return record && check_record(&frame->header, record, err) == 0 ? record : NULL;
}

const Wire__Hello *codec_decode_hello(struct codec *codec, const struct frame *frame,
                                      struct error *err)
{
    const Wire__Hello *hello =
        decode(codec, frame, frame->header.kind == FRAME_HELLO, &wire__hello__descriptor, err);
    return hello && check_hello(hello, err) == 0 ? hello : NULL;
}

const Wire__Ack *codec_decode_ack(struct codec *codec, const struct frame *frame, struct error *err)
{
    return decode(codec, frame, frame->header.kind == FRAME_ACK, &wire__ack__descriptor, err);
}

const Wire__TraceBlock *codec_decode_trace_block(struct codec *codec, const struct frame *frame,
                                                 struct error *err)
{
    return decode(codec, frame, frame->header.kind == FRAME_TRACE, &wire__trace_block__descriptor,
                  err);
}

void *codec_scratch(struct codec *codec, size_t size, struct error *err)
{
    return buffer_reserve(&codec->arena, size, err) == 0 ? codec->arena.bytes : NULL;
}
