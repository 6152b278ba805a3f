#include "aggregatord/store/traces/trace_reader.h"

#include "proto/codec.h"
#include "proto/trace_file.h"

#include <criterion/criterion.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum { WORLD = 256, EVENTS = 5 };

static char folder[] = "/tmp/mpiwatch-unit-XXXXXX";
static struct codec *codec;
static struct error err;

static void set_up(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    codec = codec_create(&err);
}

static void tear_down(void)
{
    for (uint64_t part = 0; part <= WORLD; part++)
        unlink(trace_file_name(part).text);
    rmdir(folder);
    codec_destroy(codec);
}

TestSuite(trace_reader, .init = set_up, .fini = tear_down);

/* Its events' tag is the block's number, and their peer is its rank. */
static struct frame block_of(uint64_t part, uint32_t rank, uint32_t thread, uint32_t number)
{
    struct trace_event events[EVENTS];
    for (uint32_t i = 0; i < EVENTS; i++)
        events[i] = (struct trace_event){.shape = {.peer = (int32_t)rank, .tag = (int32_t)number},
                                         .start_ns = 100 * number + 2 * i,
                                         .end_ns = 100 * number + 2 * i + 1};
    const struct trace_block block = {(uint64_t)number * EVENTS, 0, 0, events, EVENTS};
    struct frame frame;
    cr_assert_eq(trace_block_encode(codec, part, (struct trace_position){rank, thread, number},
                                    &block, &frame, &err),
                 0);
    return frame;
}

/* Returns the file's new size. */
static uint64_t append_bytes(uint64_t file, const void *bytes, size_t size)
{
    const int fd = open(trace_file_name(file).text, O_WRONLY | O_APPEND | O_CREAT, 0600);
    cr_assert_eq(write(fd, bytes, size), (ssize_t)size);
    const off_t end = lseek(fd, 0, SEEK_END);
    close(fd);
    return (uint64_t)end;
}

static uint64_t append(uint64_t file, struct frame frame)
{
    return append_bytes(file, frame.bytes, frame.size);
}

/* Part 1 has ranks 0 and 1. */
static struct trace_reader *open_part(bool is_growing, uint64_t from)
{
    const struct trace_reader_settings settings = {WORLD, folder, .is_excerpt = from > 0};
    struct trace_reader *reader = trace_reader_create(&settings, &err);
    const struct trace_part part = {1, "n1", (uint32_t[]){0, 1}, 2, is_growing, from, UINT64_MAX};
    cr_assert(trace_reader_add(reader, &part, &err) == 0 && trace_reader_finish(reader, &err));
    return reader;
}

/* -1 if it cannot be read. */
static int32_t number_at(const struct trace_source *source, size_t stream, uint32_t index,
                         uint64_t *events_before)
{
    struct trace_block block = {0};
    int32_t number = -1;
    if (source->read(source->context, stream, index, &block, &err) == 0) {
        cr_assert(block.count == EVENTS &&
                  block.events[0].shape.peer == (int32_t)source->streams[stream].rank);
        number = block.events[0].shape.tag;
    }
    if (events_before)
        *events_before = block.events_before;
    free(block.events);
    return number;
}

static size_t open_descriptors(void)
{
    size_t count = 0;
    DIR *entries = opendir("/proc/self/fd");
    while (entries && readdir(entries))
        count++;
    cr_assert(entries && closedir(entries) == 0);
    return count;
}

Test(trace_reader, many_parts_are_sorted_by_rank_and_take_few_descriptors)
{
    const size_t before = open_descriptors();
    struct trace_reader *reader = trace_reader_create(
        &(struct trace_reader_settings){.world_size = WORLD, .folder = folder}, &err);
    for (uint32_t part = 1; part <= WORLD; part++) {
        const uint32_t rank = WORLD - part;
        for (uint32_t block = 0; block < 4; block++)
            append(part, block_of(part, rank, 1 - block % 2, 1 - block / 2));
        const struct trace_part added = {part, "n", &rank, 1, .to = UINT64_MAX};
        cr_assert_eq(trace_reader_add(reader, &added, &err), 0);
    }
    const struct trace_source *source = trace_reader_finish(reader, &err);
    cr_assert(source->stream_count == 2 * (size_t)WORLD && source->damaged == 0);
    for (uint32_t index = 0; index < 2; index++)
        for (size_t i = 0; i < source->stream_count; i++) {
            const struct trace_stream *stream = &source->streams[i];
            cr_assert(stream->rank == i / 2 && stream->thread == i % 2 && stream->block_count == 2);
            cr_assert_eq(number_at(source, i, index, NULL), (int32_t)index);
        }
    cr_assert_leq(open_descriptors(), before + 32);
    trace_reader_destroy(reader);
    cr_assert_eq(open_descriptors(), before);
}

Test(trace_reader, blocks_of_other_parts_and_ranks_are_counted_and_left_out)
{
    const struct trace_position strangers[] = {{0, 0, 9}, {2, 0, 0}, {WORLD, 0, 0}};
    for (uint32_t i = 0; i < 3; i++) {
        append(1, block_of(i == 0 ? 2 : 1, strangers[i].rank, 0, strangers[i].block));
        append(1, block_of(1, 0, 0, i));
    }
    struct trace_reader *reader = open_part(false, 0);
    const struct trace_source *source = trace_reader_source(reader);
    cr_assert(source->stream_count == 1 && source->streams->block_count == 3 &&
              source->damaged == 3);
    trace_reader_destroy(reader);
}

Test(trace_reader, a_cut_end_is_damage_unless_the_file_still_grows)
{
    const uint64_t whole = append(1, block_of(1, 0, 0, 0));
    for (uint64_t size = append(1, block_of(1, 0, 0, 1)) - 1; size > whole; size--) {
        cr_assert_eq(truncate(trace_file_name(1).text, (off_t)size), 0);
        struct trace_reader *reader = open_part(size % 2, 0);
        const struct trace_source *source = trace_reader_source(reader);
        cr_assert(source->streams->block_count == 1 && source->damaged == 1 - size % 2);
        trace_reader_destroy(reader);
    }
}

Test(trace_reader, an_excerpt_counts_its_events_from_its_start)
{
    uint8_t mark[FRAME_HEADER_BYTES];
    frame_seal(mark, &(struct frame_header){FRAME_TRACE, true, 1, 0}, 0);
    const uint64_t from = append(1, block_of(1, 0, 0, 0));
    append(1, block_of(1, 0, 0, 1));
    append(1, block_of(1, 0, 0, 3));
    append_bytes(1, mark, sizeof mark);
    struct trace_reader *reader = open_part(false, from);
    const struct trace_source *source = trace_reader_source(reader);
    uint64_t before;
    cr_assert(source->streams->block_count == 2 && source->damaged == 0);
    cr_assert(number_at(source, 0, 0, &before) == 1 && before == 0);
    cr_assert(number_at(source, 0, 1, &before) == 3 && before == 2 * (uint64_t)EVENTS);
    trace_reader_destroy(reader);
}

enum { BLOCKS = 12 };

/* Each block is whole, repeated, torn, spoilt inside, or followed by noise. */
static bool write_with_damage(bool is_there[BLOCKS])
{
    enum { TORN, SPOILT, NOISE, REPEATED, CHOICES = 12 };
    static uint8_t bytes[10000];
    bool is_damaged = false;
    for (uint32_t number = 0; number < BLOCKS; number++) {
        const struct frame frame = block_of(1, 1, 0, number);
        const long choice = lrand48() % CHOICES;
        const size_t at = 1 + (size_t)lrand48() % (frame.size - 1);
        memcpy(bytes, frame.bytes, frame.size);
        bytes[at] ^= choice == SPOILT;
        append_bytes(1, bytes, choice == TORN ? at : frame.size);
        is_there[number] = choice > SPOILT || lrand48() % 2;
        if (choice == REPEATED || (choice <= SPOILT && is_there[number]))
            append(1, frame);
        if (choice == NOISE)
            append_bytes(1, memset(bytes, 'M', sizeof bytes), 1 + (size_t)lrand48() % sizeof bytes);
        is_damaged |= choice <= NOISE;
    }
    return is_damaged;
}

Test(trace_reader, damage_never_hides_a_whole_block_and_never_passes_unseen)
{
    srand48(15);
    for (uint32_t round = 0; round < 300; round++) {
        bool is_there[BLOCKS], was_read[BLOCKS] = {0};
        const bool is_damaged = write_with_damage(is_there);
        struct trace_reader *reader = open_part(false, 0);
        const struct trace_source *source = trace_reader_source(reader);
        bool saw_damage = source->damaged > 0;
        for (uint32_t index = 0; index < source->streams->block_count; index++) {
            const int32_t number = number_at(source, 0, index, NULL);
            saw_damage |= number < 0;
            cr_assert(number < 0 || !was_read[number]);
            if (number >= 0)
                was_read[number] = true;
        }
        cr_assert_arr_eq(was_read, is_there, sizeof is_there, "round %u", round);
        cr_assert_eq(saw_damage, is_damaged, "round %u", round);
        trace_reader_destroy(reader);
        unlink(trace_file_name(1).text);
    }
}
