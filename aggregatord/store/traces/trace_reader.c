/* trace_reader.c - a file may change after it was indexed, so each block is checked as it is read.
 */
#include "aggregatord/store/traces/trace_reader.h"

#include "aggregatord/store/traces/trace_scan.h"
#include "common/array.h"
#include "common/bisect.h"
#include "common/saturating.h"
#include "proto/codec.h"
#include "proto/trace_file.h"

#include <errno.h>
#include <unistd.h>

enum {
    OPEN_FILES = 32,
    MOST_BLOCKS = 8 * 1024 * 1024, /* which is billions of events */
};

struct block_place {
    uint64_t position; /* packed */
    uint64_t offset;
    uint32_t size;
    uint32_t file;
};

struct part_file {
    uint64_t part;
    char *node;
};

struct stream_place {
    const struct block_place *blocks;
    uint64_t events_before; /* its first block, in an excerpt */
};

struct trace_reader {
    struct trace_reader_settings settings;
    struct trace_source source;
    struct codec *codec;
    struct part_file *files;
    size_t file_count;
    struct block_place *blocks;
    size_t block_count;
    struct trace_stream *streams;
    struct stream_place *places;
    struct error unreadable; /* why a file could not be opened; empty if all could */
    struct {
        uint32_t file;
        int fd;
    } open_files[OPEN_FILES];
    uint8_t *frame_bytes;
    char folder[];
};

struct trace_reader *trace_reader_create(const struct trace_reader_settings *settings,
                                         struct error *err)
{
    const size_t folder_bytes = settings->folder ? strlen(settings->folder) + 1 : 0;
    struct trace_reader *reader = calloc(1, sizeof *reader + folder_bytes);
    if (reader) {
        reader->settings = *settings;
        if (settings->folder)
            reader->settings.folder = memcpy(reader->folder, settings->folder, folder_bytes);
        for (size_t i = 0; i < OPEN_FILES; i++)
            reader->open_files[i].fd = -1;
        reader->codec = codec_create(err);
        reader->frame_bytes = malloc(TRACE_LARGEST_FRAME_BYTES);
        if (reader->codec && reader->frame_bytes)
            return reader;
    }
    error_describe(err, "out of memory");
    trace_reader_destroy(reader);
    return NULL;
}

void trace_reader_destroy(struct trace_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < OPEN_FILES; i++)
        if (reader->open_files[i].fd >= 0)
            close(reader->open_files[i].fd);
    for (size_t i = 0; i < reader->file_count; i++)
        free(reader->files[i].node);
    free(reader->files);
    free(reader->blocks);
    free(reader->streams);
    free(reader->places);
    free(reader->frame_bytes);
    codec_destroy(reader->codec);
    free(reader);
}

struct indexing {
    struct trace_reader *reader;
    const struct trace_part *part;
    bool in_damage; /* frames that are passed over in a row count as one stretch */
};

static bool has_rank(const struct trace_part *part, uint32_t rank)
{
    const size_t row = BISECT(i, 0, part->rank_count, part->ranks[i] < rank);
    return row < part->rank_count && part->ranks[row] == rank;
}

static int index_frame(void *context, const struct frame *frame, uint64_t offset, struct error *err)
{
    struct indexing *indexing = context;
    struct trace_reader *reader = indexing->reader;
    const struct trace_part *part = indexing->part;
    const uint32_t rank = trace_position_of(&frame->header).rank;
    const bool is_sound = frame->header.kind == FRAME_TRACE && frame->header.part == part->id &&
                          frame->size <= TRACE_LARGEST_FRAME_BYTES &&
                          rank < reader->settings.world_size && reader->block_count < MOST_BLOCKS;
    if (is_sound && (trace_is_window_mark(frame) || (part->is_growing && !has_rank(part, rank))))
        return 0;
    const bool is_kept = is_sound && has_rank(part, rank);
    reader->source.damaged += !is_kept && !indexing->in_damage;
    indexing->in_damage = !is_kept;
    if (!is_kept)
        return 0;
    if (!ARRAY_RESERVE(reader->blocks, reader->block_count, 1))
        return error_set(err, "out of memory for the index of a trace");
    reader->blocks[reader->block_count++] = (struct block_place){
        frame->header.sequence, offset, (uint32_t)frame->size, (uint32_t)reader->file_count - 1};
    return 0;
}

static int index_part(struct trace_reader *reader, const struct trace_part *part, int fd,
                      uint64_t to, struct error *err)
{
    char *node = strdup(part->node);
    if (!node || !ARRAY_RESERVE(reader->files, reader->file_count, 1)) {
        free(node);
        return error_set(err, "out of memory for the index of a trace");
    }
    reader->files[reader->file_count++] = (struct part_file){part->id, node};
    struct indexing indexing = {.reader = reader, .part = part};
    struct results_scan scan;
    if (trace_scan(fd, part->from, to, index_frame, &indexing, &scan, err) != 0)
        return error_set(err, "cannot read the trace of %s: %s", node, err->text);
    reader->source.damaged += scan.damaged + (scan.cut && !part->is_growing);
    return 0;
}

int trace_reader_add(struct trace_reader *reader, const struct trace_part *part, struct error *err)
{
    if (!reader->settings.folder)
        return index_part(reader, part, reader->settings.fd, part->to, err);
    uint64_t size;
    const int fd = trace_scan_open(reader->folder, part->id, &size, err);
    if (fd < 0) {
        if (errno != ENOENT) {
            reader->source.damaged++;
            reader->unreadable = *err;
        }
        return 0;
    }
    const int result = index_part(reader, part, fd, min_u64(part->to, size), err);
    close(fd);
    return result;
}

static int descriptor_of(struct trace_reader *reader, uint32_t file, struct error *err)
{
    if (!reader->settings.folder)
        return reader->settings.fd;
    __typeof__(*reader->open_files) *slot = &reader->open_files[file % OPEN_FILES];
    if (slot->fd >= 0 && slot->file == file)
        return slot->fd;
    if (slot->fd >= 0)
        close(slot->fd);
    uint64_t size;
    slot->file = file;
    slot->fd = trace_scan_open(reader->folder, reader->files[file].part, &size, err);
    return slot->fd;
}

static int read_place(struct trace_reader *reader, const struct block_place *place,
                      struct trace_block *block, struct error *err)
{
    block->count = 0;
    const int fd = descriptor_of(reader, place->file, err);
    size_t size = place->size;
    if (fd < 0 || results_file_read(fd, reader->frame_bytes, &size, place->offset, err) != 0)
        return -1;
    struct frame frame;
    const enum frame_status status = frame_parse(reader->frame_bytes, size, &frame, err);
    if (status != FRAME_WHOLE && status != FRAME_PARTIAL)
        return -1;
    if (status == FRAME_PARTIAL || frame.header.sequence != place->position ||
        frame.header.part != reader->files[place->file].part)
        return error_set(err, "a trace changed while it was being read");
    if (trace_block_decode(reader->codec, &frame, block, err) != 0)
        return -1;
    if (block->count <= trace_block_events(reader->settings.world_size))
        return 0;
    block->count = 0;
    return error_set(err, "a block of a trace has too many events for a run of this size");
}

static int read_block(void *context, size_t stream, uint32_t index, struct trace_block *block,
                      struct error *err)
{
    struct trace_reader *reader = context;
    const struct stream_place *place = &reader->places[stream];
    if (read_place(reader, &place->blocks[index], block, err) != 0)
        return -1;
    block->events_before = saturating_between(place->events_before, block->events_before);
    return 0;
}

static uint32_t stream_of(const struct block_place *block)
{
    return (uint32_t)(block->position >> 32);
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_stream_and_block(const void *left, const void *right)
{
    const struct block_place *a = left, *b = right;
    return stream_of(a) != stream_of(b) ? compare(stream_of(a), stream_of(b))
           : a->file != b->file         ? compare(a->file, b->file)
           : a->position != b->position ? compare(a->position, b->position)
                                        : compare(a->offset, b->offset);
}

static bool is_readable(struct trace_reader *reader, const struct block_place *place,
                        uint64_t *events_before)
{
    struct trace_block block = {0};
    struct error ignored;
    const bool readable = read_place(reader, place, &block, &ignored) == 0;
    *events_before = readable ? block.events_before : 0;
    free(block.events);
    return readable;
}

/* Of a block that is there several times, the first sound copy stays. */
static void drop_repeats(struct trace_reader *reader)
{
    size_t kept = 1;
    bool is_sound = false;
    for (size_t i = 1; i < reader->block_count; i++) {
        const struct block_place *block = &reader->blocks[i];
        struct block_place *last = &reader->blocks[kept - 1];
        if (last->position != block->position || last->file != block->file) {
            reader->blocks[kept++] = *block;
            is_sound = false;
        } else if (!is_sound && !(is_sound = is_readable(reader, last, &(uint64_t){0}))) {
            reader->source.damaged++;
            *last = *block;
        }
    }
    reader->block_count = kept;
}

static int begin_stream(struct trace_reader *reader, const struct block_place *first)
{
    const size_t count = reader->source.stream_count;
    if (!ARRAY_RESERVE(reader->streams, count, 1) || !ARRAY_RESERVE(reader->places, count, 1))
        return -1;
    const struct part_file *file = &reader->files[first->file];
    const struct trace_position position =
        trace_position_of(&(struct frame_header){.sequence = first->position});
    reader->streams[count] = (struct trace_stream){
        .part = file->part, .node = file->node, .rank = position.rank, .thread = position.thread};
    reader->places[count] = (struct stream_place){.blocks = first};
    if (reader->settings.is_excerpt)
        is_readable(reader, first, &reader->places[count].events_before);
    reader->source.stream_count++;
    return 0;
}

const struct trace_source *trace_reader_finish(struct trace_reader *reader, struct error *err)
{
    if (reader->block_count == 0 && *reader->unreadable.text) {
        *err = reader->unreadable;
        return NULL;
    }
    if (reader->block_count > 0) {
        qsort(reader->blocks, reader->block_count, sizeof *reader->blocks, by_stream_and_block);
        drop_repeats(reader);
    }
    struct trace_source *source = &reader->source;
    for (size_t i = 0; i < reader->block_count; i++) {
        const struct block_place *block = &reader->blocks[i];
        const bool begins =
            i == 0 || stream_of(block) != stream_of(block - 1) || block->file != block[-1].file;
        if (begins && begin_stream(reader, block) != 0) {
            error_describe(err, "out of memory for the index of a trace");
            return NULL;
        }
        reader->streams[source->stream_count - 1].block_count++;
        source->bytes += block->size;
    }
    source->world_size = reader->settings.world_size;
    source->streams = reader->streams;
    source->read = read_block;
    source->context = reader;
    return source;
}

const struct trace_source *trace_reader_source(const struct trace_reader *reader)
{
    return &reader->source;
}
