#include "proto/frame.h"

#include "proto/limits.h"

#include <string.h>
#include <zlib.h>

static const uint8_t magic[4] = {'M', 'P', 'W', 'F'};

enum {
    AT_VERSION = 4,
    AT_KIND = 5,
    AT_FINAL = 6,
    AT_PAYLOAD_BYTES = 8,
    AT_PAYLOAD_CRC = 12,
    AT_PART = 16,
    AT_SEQUENCE = 24,
    AT_HEADER_CRC = 32,
};

static uint64_t get_integer(const uint8_t *bytes, size_t width)
{
    uint64_t value = 0;
    while (width > 0)
        value = value << 8 | bytes[--width];
    return value;
}

static void put_integer(uint8_t *bytes, size_t width, uint64_t value)
{
    for (size_t i = 0; i < width; i++)
        bytes[i] = (uint8_t)(value >> 8 * i);
}

static enum frame_status damaged(const char *how, struct error *err)
{
    error_describe(err, "damaged frame: %s", how);
    return FRAME_DAMAGED;
}

enum frame_status frame_parse(const uint8_t *data, size_t size, struct frame *frame,
                              struct error *err)
{
    *frame = (struct frame){.bytes = data, .size = FRAME_HEADER_BYTES};
    if (size > 0 && memcmp(data, magic, size < sizeof magic ? size : sizeof magic) != 0)
        return damaged("it does not start as one", err);
    if (size < FRAME_HEADER_BYTES)
        return FRAME_PARTIAL;
    /* Every version keeps the header's size and its checksum, to tell a version from damage. */
    if (get_integer(data + AT_HEADER_CRC, 4) != crc32(0, data, AT_HEADER_CRC))
        return damaged("the header's checksum is wrong", err);
    if (data[AT_VERSION] != FRAME_VERSION) {
        error_describe(err, "the data has format version %u, and mpiwatch %s reads version %d",
                       data[AT_VERSION], MPIWATCH_VERSION, FRAME_VERSION);
        return FRAME_OTHER_VERSION;
    }
    const uint32_t payload_bytes = (uint32_t)get_integer(data + AT_PAYLOAD_BYTES, 4);
    if (payload_bytes > LIMIT_PAYLOAD_BYTES)
        return damaged("it is larger than the limit", err);
    if (data[AT_KIND] < FRAME_TOTALS || data[AT_KIND] > FRAME_TRACE)
        return damaged("its kind is unknown", err);
    frame->header = (struct frame_header){
        .kind = (enum frame_kind)data[AT_KIND],
        .final = data[AT_FINAL] != 0,
        .part = get_integer(data + AT_PART, 8),
        .sequence = get_integer(data + AT_SEQUENCE, 8),
    };
    frame->size += payload_bytes;
    if (size < frame->size)
        return FRAME_PARTIAL;
    if (get_integer(data + AT_PAYLOAD_CRC, 4) != crc32(0, data + FRAME_HEADER_BYTES, payload_bytes))
        return damaged("the payload's checksum is wrong", err);
    return FRAME_WHOLE;
}

size_t frame_skip_damage(const uint8_t *data, size_t size)
{
    struct frame frame;
    struct error err;
    for (size_t offset = 1; offset < size; offset++) {
        const uint8_t *found = memmem(data + offset, size - offset, magic, sizeof magic);
        if (!found)
            break;
        offset = (size_t)(found - data);
        if (frame_parse(found, size - offset, &frame, &err) == FRAME_WHOLE)
            return offset;
    }
    return size;
}

void frame_seal(uint8_t *bytes, const struct frame_header *header, uint32_t payload_bytes)
{
    memset(bytes, 0, FRAME_HEADER_BYTES);
    memcpy(bytes, magic, sizeof magic);
    bytes[AT_VERSION] = FRAME_VERSION;
    bytes[AT_KIND] = (uint8_t)header->kind;
    bytes[AT_FINAL] = header->final;
    put_integer(bytes + AT_PAYLOAD_BYTES, 4, payload_bytes);
    put_integer(bytes + AT_PAYLOAD_CRC, 4, crc32(0, bytes + FRAME_HEADER_BYTES, payload_bytes));
    put_integer(bytes + AT_PART, 8, header->part);
    put_integer(bytes + AT_SEQUENCE, 8, header->sequence);
    put_integer(bytes + AT_HEADER_CRC, 4, crc32(0, bytes, AT_HEADER_CRC));
}
