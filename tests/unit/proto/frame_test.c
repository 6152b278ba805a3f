#include "proto/check.h"
#include "proto/codec.h"
#include "proto/limits.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

static struct error err;
static struct codec *codec;

static void set_up(void)
{
    codec = codec_create(&err);
}

static void tear_down(void)
{
    codec_destroy(codec);
}

TestSuite(frame, .init = set_up, .fini = tear_down);

static size_t put_hello(uint8_t *out, uint32_t ranks)
{
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.node = "node1";
    hello.ranks = ranks;
    struct frame frame;
    const struct frame_header header = {.kind = FRAME_HELLO};
    cr_assert_eq(codec_encode(codec, &header, &hello.base, &frame, &err), 0);
    memcpy(out, frame.bytes, frame.size);
    return frame.size;
}

Test(frame, every_cut_is_partial_and_every_flipped_bit_is_damage)
{
    uint8_t bytes[256];
    struct frame frame;
    const size_t size = put_hello(bytes, 7);
    for (size_t cut = 0; cut < size; cut++)
        cr_assert_eq(frame_parse(bytes, cut, &frame, &err), FRAME_PARTIAL);
    for (size_t bit = 0; bit < size * 8; bit++) {
        bytes[bit / 8] ^= 1U << bit % 8;
        cr_assert_eq(frame_parse(bytes, size, &frame, &err), FRAME_DAMAGED);
        bytes[bit / 8] ^= 1U << bit % 8;
    }
    cr_assert_eq(frame_parse(bytes, size, &frame, &err), FRAME_WHOLE);
    cr_assert_eq(codec_decode_hello(codec, &frame, &err)->ranks, 7);
    cr_assert_null(codec_decode_record(codec, &frame, &err));
}

Test(frame, the_frame_after_a_cut_one_is_found)
{
    uint8_t bytes[512];
    const size_t size = put_hello(bytes, 1);
    for (size_t cut = 1; cut < size; cut++) {
        put_hello(bytes, 1);
        cr_assert_eq(frame_skip_damage(bytes, cut + put_hello(bytes + cut, 2)), cut);
    }
}

Test(frame, another_version_is_named)
{
    uint8_t bytes[256];
    struct frame frame;
    const size_t size = put_hello(bytes, 1);
    bytes[4] = 9;
    const uint32_t crc = htole32(crc32(0, bytes, 32));
    memcpy(bytes + 32, &crc, sizeof crc);
    cr_assert_eq(frame_parse(bytes, size, &frame, &err), FRAME_OTHER_VERSION);
    cr_assert(strstr(err.text, "version 9") && strstr(err.text, "version 1"));
}

static const Wire__Record *decode_raw(const uint8_t *message, size_t size)
{
    static uint8_t bytes[65536];
    const size_t payload = ZSTD_compress(bytes + FRAME_HEADER_BYTES,
                                         sizeof bytes - FRAME_HEADER_BYTES, message, size, 1);
    cr_assert_not(ZSTD_isError(payload));
    const struct frame frame = {
        .header.kind = FRAME_TOTALS, .bytes = bytes, .size = FRAME_HEADER_BYTES + payload};
    return codec_decode_record(codec, &frame, &err);
}

Test(frame, a_small_frame_cannot_take_much_memory)
{
    const size_t size = LIMIT_MESSAGE_BYTES + 2;
    uint8_t *message = calloc(size, 1);
    cr_assert_null(decode_raw(message, size));
    cr_assert(strstr(err.text, "at most"), "%s", err.text);

    for (size_t i = 0; i < 2000000; i += 2)
        message[i] = 0x12; /* field 2, an empty Totals */
    cr_assert_null(decode_raw(message, 2000000));
    cr_assert(strstr(err.text, "is not a Record"), "%s", err.text);
    free(message);
}

Test(frame, a_timeline_must_match_its_points)
{
    uint64_t ages[] = {100, 200};
    uint64_t mpi[] = {10, 20};
    uint32_t rank = 3;
    Wire__Timeline timeline = WIRE__TIMELINE__INIT;
    timeline.age_us = timeline.window_us = timeline.sent_bytes = ages;
    timeline.mpi_us = mpi;
    timeline.n_age_us = timeline.n_window_us = timeline.n_mpi_us = timeline.n_sent_bytes = 2;
    timeline.rank = &rank;
    timeline.n_rank = 1;
    Wire__Record record = WIRE__RECORD__INIT;
    record.timeline = &timeline;
    const struct frame_header header = {.kind = FRAME_TIMELINE};
    cr_assert_eq(check_record(&header, &record, &err), 0, "%s", err.text);
    cr_assert_eq(check_record(&(struct frame_header){.kind = FRAME_TOTALS}, &record, &err), -1);
    mpi[1] = 201;
    cr_assert_eq(check_record(&header, &record, &err), -1);
    timeline.n_mpi_us = 1;
    cr_assert_eq(check_record(&header, &record, &err), -1);
}
