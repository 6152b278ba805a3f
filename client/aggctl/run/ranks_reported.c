/* ranks_reported.c - a run may have thousands of files. Each byte is read once at most, and while
 * no run lacks ranks, other nodes' files are not even opened: a new launch there makes new ones. */
#include "client/aggctl/run/ranks_reported.h"

#include "client/launch/shared_folder.h"
#include "common/array.h"
#include "proto/codec.h"
#include "proto/launch.h"
#include "proto/results_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOT_OUR_RUN SIZE_MAX

struct run {
    uint64_t launch;
    struct rank_counts counts;
};

struct part {
    uint64_t id;
    size_t run; /* an index into the runs, or NOT_OUR_RUN */
    uint64_t ranks;
};

struct file {
    char name[NAME_MAX + 1]; /* first, so that a file compares as its name */
    bool is_old;
    uint64_t offset;
    struct part *parts;
    size_t part_count;
};

struct ranks_reported {
    const char *folder;
    uint64_t invocation;
    struct codec *codec;
    void *files;      /* a tsearch tree */
    struct run *runs; /* oldest first */
    size_t run_count;
};

static int by_name(const void *left, const void *right)
{
    return strcmp(left, right);
}

static struct file *file_named(struct ranks_reported *reported, const char *name)
{
    struct file *const *known = (struct file *const *)tfind(name, &reported->files, by_name);
    if (known)
        return *known;
    struct file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    memcpy(file->name, name, strlen(name) + 1);
    if (tsearch(file, &reported->files, by_name))
        return file;
    free(file);
    return NULL;
}

static void free_file(void *node)
{
    struct file *file = node;
    free(file->parts);
    free(file);
}

static size_t run_of(struct ranks_reported *reported, const Wire__Launch *launch)
{
    if (launch->invocation != reported->invocation)
        return NOT_OUR_RUN;
    const uint64_t expected = launch_ranks_expected(launch);
    for (size_t i = 0; i < reported->run_count; i++)
        if (reported->runs[i].launch == launch->launch &&
            reported->runs[i].counts.expected == expected)
            return i;
    if (!ARRAY_RESERVE(reported->runs, reported->run_count, 1))
        return NOT_OUR_RUN;
    reported->runs[reported->run_count] = (struct run){launch->launch, {.expected = expected}};
    return reported->run_count++;
}

static bool lacks_ranks(const struct ranks_reported *reported, size_t run)
{
    return run != NOT_OUR_RUN &&
           reported->runs[run].counts.seen < reported->runs[run].counts.expected;
}

static void count_detail(struct ranks_reported *reported, struct file *file,
                         const struct frame *frame)
{
    size_t at = 0;
    while (at < file->part_count && file->parts[at].id != frame->header.part)
        at++;
    const bool is_new = at == file->part_count;
    if (is_new ? !ARRAY_RESERVE(file->parts, at, 1) : !lacks_ranks(reported, file->parts[at].run))
        return;
    struct error err;
    const Wire__Record *record = codec_decode_record(reported->codec, frame, &err);
    if (!record)
        return;
    if (is_new)
        file->parts[file->part_count++] =
            (struct part){frame->header.part, run_of(reported, record->detail->launch), 0};
    struct part *part = &file->parts[at];
    if (part->run != NOT_OUR_RUN && record->totals->n_rank > part->ranks) {
        reported->runs[part->run].counts.seen += record->totals->n_rank - part->ranks;
        part->ranks = record->totals->n_rank;
    }
}

/* False at the end of the file, or of what has been written of it. */
static bool read_frame(struct ranks_reported *reported, struct file *file, int fd)
{
    uint8_t header[FRAME_HEADER_BYTES];
    size_t size = sizeof header;
    struct frame frame;
    struct error err;
    if (results_file_read(fd, header, &size, file->offset, &err) != 0 || size < sizeof header ||
        frame_parse(header, size, &frame, &err) != FRAME_PARTIAL)
        return false;
    size = frame.size;
    uint8_t *bytes = malloc(size);
    const bool whole = bytes && results_file_read(fd, bytes, &size, file->offset, &err) == 0 &&
                       frame_parse(bytes, size, &frame, &err) == FRAME_WHOLE;
    if (whole && frame.header.kind == FRAME_DETAIL)
        count_detail(reported, file, &frame);
    file->offset += whole ? frame.size : 0;
    free(bytes);
    return whole;
}

static bool may_have_new_ranks(const struct ranks_reported *reported, const struct file *file)
{
    if (file->is_old)
        return false;
    for (size_t i = 0; i < file->part_count; i++)
        if (lacks_ranks(reported, file->parts[i].run))
            return true;
    return file->part_count == 0 || shared_folder_origin(file->name) == FILE_OF_THIS_NODE;
}

static void read_new_frames(struct ranks_reported *reported, struct file *file, int folder_fd)
{
    const int fd = openat(folder_fd, file->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    while (read_frame(reported, file, fd))
        continue;
    close(fd);
}

static void visit_files(struct ranks_reported *reported, bool are_old)
{
    DIR *folder = opendir(reported->folder);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (shared_folder_origin(entry->d_name) == FILE_NOT_RESULTS)
            continue;
        struct file *file = file_named(reported, entry->d_name);
        if (file && are_old)
            file->is_old = true;
        else if (file && may_have_new_ranks(reported, file))
            read_new_frames(reported, file, dirfd(folder));
    }
    closedir(folder);
}

struct ranks_reported *ranks_reported_create(const char *folder, uint64_t invocation)
{
    struct error err;
    struct ranks_reported *reported = malloc(sizeof *reported);
    if (!reported)
        return NULL;
    *reported = (struct ranks_reported){
        .folder = folder, .invocation = invocation, .codec = codec_create(&err)};
    if (!reported->codec) {
        ranks_reported_destroy(reported);
        return NULL;
    }
    visit_files(reported, true);
    return reported;
}

void ranks_reported_destroy(struct ranks_reported *reported)
{
    if (!reported)
        return;
    tdestroy(reported->files, free_file);
    free(reported->runs);
    codec_destroy(reported->codec);
    free(reported);
}

struct rank_counts ranks_reported_count(struct ranks_reported *reported)
{
    visit_files(reported, false);
    size_t run = 0;
    while (run + 1 < reported->run_count && !lacks_ranks(reported, run))
        run++;
    return reported->run_count ? reported->runs[run].counts : (struct rank_counts){0};
}
