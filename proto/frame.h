/* frame.h - the unit of the link, the spool and a results file: a header, then one message of
 * wire.proto compressed with zstd. The header says enough to drop a superseded record unopened.
 *
 *     0 "MPWF"   4 version   5 kind   6 final   7 zero   8 payload bytes   12 CRC-32 of payload
 *    16 part    24 sequence   32 CRC-32 of the 32 bytes before         (integers little-endian)
 */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A results folder holds files named *.mpw, each only frames of records, only ever appended to. */
#define FRAME_FILE_SUFFIX ".mpw"

enum { FRAME_VERSION = 1, FRAME_HEADER_BYTES = 36 };

enum frame_kind {
    FRAME_TOTALS = 1, /* these three are records: Wire__Record */
    FRAME_DETAIL,
    FRAME_TIMELINE,
    FRAME_HELLO, /* Wire__Hello */
    FRAME_ACK,   /* Wire__Ack */
    FRAME_TRACE, /* Wire__TraceBlock: never in the spool, the database or a file of records */
};

struct frame_header {
    enum frame_kind kind;
    bool final;        /* a detail in which every rank has ended: the part's last record */
    uint64_t part;     /* 0 unless a record */
    uint64_t sequence; /* rises with each record of the part, of whatever kind */
};

/* A view of bytes that someone else owns. */
struct frame {
    struct frame_header header;
    const uint8_t *bytes; /* header and payload */
    size_t size;
    uint32_t owner; /* a record's user, from a part to the spool; it is not among the bytes */
};

enum frame_status {
    FRAME_WHOLE,
    FRAME_PARTIAL,       /* sound so far; frame->size is how many bytes to come back with */
    FRAME_DAMAGED,       /* err says how */
    FRAME_OTHER_VERSION, /* err names both versions */
};

/* Reads the frame at the start of `data`. */
enum frame_status frame_parse(const uint8_t *data, size_t size, struct frame *frame,
                              struct error *err);

/* A quick test for those who search. */
static inline bool frame_may_start_with(uint8_t byte)
{
    return byte == 'M';
}

/* The offset of the next whole frame after a damaged or cut one at `data`; `size` if none. */
size_t frame_skip_damage(const uint8_t *data, size_t size);

/* Writes the header in front of the payload, which is at bytes + FRAME_HEADER_BYTES. */
void frame_seal(uint8_t *bytes, const struct frame_header *header, uint32_t payload_bytes);

static inline bool frame_is_record(enum frame_kind kind)
{
    return kind == FRAME_TOTALS || kind == FRAME_DETAIL || kind == FRAME_TIMELINE;
}
