#include "client/aggctl/trace/otf2/sorter.h"

#include "client/aggctl/trace/replayed/varint.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MEMORY_BYTES = 32 << 20,
    LEAST_CHUNK_BYTES = 1 << 10,
    MOST_CHUNK_BYTES = 256 << 10,
    MOST_RECORD_BYTES = 2 + (1 + OTF2_RECORD_WORDS) * VARINT_MOST_BYTES,
};

/* In the file each names its lane's next, so that memory holds no index. */
struct chunk {
    off_t next;
    size_t used;
    uint8_t bytes[];
};

struct lane {
    struct chunk *chunk; /* the last, which is not in the file */
    off_t place;         /* is kept for it there */
    uint64_t last_ns;
};

struct sorter {
    int fd;
    off_t end;
    size_t chunk_bytes;
    struct chunk *read_back;
    struct lane *lanes;
    size_t lane_count;
};

static off_t first_place(const struct sorter *sorter, size_t lane)
{
    return (off_t)(lane * sorter->chunk_bytes);
}

struct sorter *sorter_create(const char *folder, size_t lane_count)
{
    struct sorter *sorter = calloc(1, sizeof *sorter);
    if (!sorter)
        return NULL;
    sorter->chunk_bytes = MOST_CHUNK_BYTES;
    while (sorter->chunk_bytes > LEAST_CHUNK_BYTES &&
           sorter->chunk_bytes * lane_count > MEMORY_BYTES)
        sorter->chunk_bytes /= 2;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/XXXXXX", folder);
    sorter->fd = mkostemp(path, O_CLOEXEC);
    if (sorter->fd < 0 || unlink(path) != 0 || !(sorter->read_back = malloc(sorter->chunk_bytes)) ||
        !(sorter->lanes = calloc(lane_count + 1, sizeof *sorter->lanes))) {
        sorter_destroy(sorter);
        return NULL;
    }
    sorter->lane_count = lane_count;
    for (size_t i = 0; i < lane_count; i++)
        sorter->lanes[i].place = first_place(sorter, i);
    sorter->end = first_place(sorter, lane_count);
    return sorter;
}

void sorter_destroy(struct sorter *sorter)
{
    if (!sorter)
        return;
    for (size_t i = 0; i < sorter->lane_count; i++)
        free(sorter->lanes[i].chunk);
    if (sorter->fd >= 0)
        close(sorter->fd);
    free(sorter->lanes);
    free(sorter->read_back);
    free(sorter);
}

static int make_room(struct sorter *sorter, struct lane *lane)
{
    if (!lane->chunk)
        return (lane->chunk = calloc(1, sorter->chunk_bytes)) ? 0 : -1;
    if (sizeof *lane->chunk + lane->chunk->used + MOST_RECORD_BYTES <= sorter->chunk_bytes)
        return 0;
    lane->chunk->next = sorter->end;
    for (size_t done = 0; done < sorter->chunk_bytes;) {
        const ssize_t written = pwrite(sorter->fd, (const char *)lane->chunk + done,
                                       sorter->chunk_bytes - done, lane->place + (off_t)done);
        if (written < 0)
            return -1;
        done += (size_t)written;
    }
    lane->place = sorter->end;
    lane->chunk->used = 0;
    sorter->end += (off_t)sorter->chunk_bytes;
    return 0;
}

int sorter_add(struct sorter *sorter, size_t lane_index, const struct otf2_record *record)
{
    struct lane *lane = &sorter->lanes[lane_index];
    if (make_room(sorter, lane) != 0)
        return -1;
    uint8_t count = OTF2_RECORD_WORDS;
    while (count > 0 && record->words[count - 1] == 0)
        count--;
    const uint64_t step_ns = record->ns > lane->last_ns ? record->ns - lane->last_ns : 0;
    lane->last_ns += step_ns;
    uint8_t *out = lane->chunk->bytes + lane->chunk->used;
    *out++ = (uint8_t)record->type;
    *out++ = count;
    out = varint_put(out, step_ns);
    for (size_t i = 0; i < count; i++)
        out = varint_put(out, record->words[i]);
    lane->chunk->used = (size_t)(out - lane->chunk->bytes);
    return 0;
}

static struct otf2_record take_record(const uint8_t **at, uint64_t last_ns)
{
    struct otf2_record record = {.type = *(*at)++};
    const size_t count = *(*at)++;
    record.ns = last_ns + varint_take(at);
    for (size_t i = 0; i < count; i++)
        record.words[i] = varint_take(at);
    return record;
}

int sorter_read(struct sorter *sorter, size_t lane_index,
                int (*take)(void *context, const struct otf2_record *record), void *context)
{
    const struct lane *lane = &sorter->lanes[lane_index];
    struct otf2_record record = {0};
    const struct chunk *chunk = NULL;
    for (off_t place = first_place(sorter, lane_index); chunk != lane->chunk; place = chunk->next) {
        chunk = place == lane->place ? lane->chunk : sorter->read_back;
        errno = EIO;
        if (chunk == sorter->read_back && pread(sorter->fd, sorter->read_back, sorter->chunk_bytes,
                                                place) != (ssize_t)sorter->chunk_bytes)
            return -1;
        for (const uint8_t *at = chunk->bytes; at < chunk->bytes + chunk->used;) {
            record = take_record(&at, record.ns);
            if (take(context, &record) != 0)
                return -1;
        }
    }
    return 0;
}
