/* ranks_reported.c - a run may have thousands of files. Each byte is read once at most, and while
 * no run lacks ranks, other nodes' files are not even opened: a new launch there makes new ones. */
#include "client/aggctl/run/ranks_reported.h"

#include "client/launch/shared_folder.h"
#include "proto/codec.h"
#include "proto/launch.h"
#include "proto/results_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

struct run {
    STAILQ_ENTRY(run) link;
    uint64_t launch;
    struct attendance attendance;
};

struct part {
    SLIST_ENTRY(part) link;
    uint64_t id;
    struct run *run; /* NULL if it is not ours */
    uint64_t ranks;
};

struct file {
    char name[NAME_MAX + 1]; /* first, so that a file compares as its name */
    bool is_old;
    uint64_t offset;
    SLIST_HEAD(, part) parts;
};

struct roll_call {
    const char *folder;
    uint64_t invocation;
    struct codec *codec;
    void *files; /* a tsearch tree */
    STAILQ_HEAD(, run) runs;
};

static int by_name(const void *left, const void *right)
{
    return strcmp(left, right);
}

static struct file *file_named(struct roll_call *roll_call, const char *name)
{
    struct file *const *known = (struct file *const *)tfind(name, &roll_call->files, by_name);
    if (known)
        return *known;
    struct file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    memcpy(file->name, name, strlen(name) + 1);
    if (tsearch(file, &roll_call->files, by_name))
        return file;
    free(file);
    return NULL;
}

static void free_file(void *node)
{
    struct file *file = node;
    for (struct part *part = SLIST_FIRST(&file->parts), *next; part; part = next) {
        next = SLIST_NEXT(part, link);
        free(part);
    }
    free(file);
}

static struct run *run_of(struct roll_call *roll_call, const Wire__Launch *launch)
{
    struct run *run;
    STAILQ_FOREACH(run, &roll_call->runs, link)
    if (run->launch == launch->launch && run->attendance.expected == launch_ranks_expected(launch))
        return run;
    run = malloc(sizeof *run);
    if (run) {
        *run = (struct run){.launch = launch->launch,
                            .attendance.expected = launch_ranks_expected(launch)};
        STAILQ_INSERT_TAIL(&roll_call->runs, run, link);
    }
    return run;
}

static bool lacks_ranks(const struct run *run)
{
    return run && run->attendance.seen < run->attendance.expected;
}

static void count_detail(struct roll_call *roll_call, struct file *file, const struct frame *frame)
{
    struct part *part;
    SLIST_FOREACH(part, &file->parts, link)
    if (part->id == frame->header.part)
        break;
    if (part && !lacks_ranks(part->run))
        return;
    struct error err;
    const Wire__Record *record = codec_decode_record(roll_call->codec, frame, &err);
    if (!record)
        return;
    if (!part) {
        part = calloc(1, sizeof *part);
        if (!part)
            return;
        part->id = frame->header.part;
        if (record->detail->launch->invocation == roll_call->invocation)
            part->run = run_of(roll_call, record->detail->launch);
        SLIST_INSERT_HEAD(&file->parts, part, link);
    }
    if (part->run && record->totals->n_rank > part->ranks) {
        part->run->attendance.seen += record->totals->n_rank - part->ranks;
        part->ranks = record->totals->n_rank;
    }
}

/* False at the end of the file, or of what has been written of it. */
static bool read_frame(struct roll_call *roll_call, struct file *file, int fd)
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
        count_detail(roll_call, file, &frame);
    file->offset += whole ? frame.size : 0;
    free(bytes);
    return whole;
}

static bool may_have_news(const struct file *file)
{
    if (file->is_old)
        return false;
    const struct part *part;
    SLIST_FOREACH(part, &file->parts, link)
    if (lacks_ranks(part->run))
        return true;
    return SLIST_EMPTY(&file->parts) || shared_folder_origin(file->name) == FILE_OF_THIS_NODE;
}

static void read_news(struct roll_call *roll_call, struct file *file, int folder_fd)
{
    const int fd = openat(folder_fd, file->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    while (read_frame(roll_call, file, fd))
        continue;
    close(fd);
}

static void visit_files(struct roll_call *roll_call, bool are_old)
{
    DIR *folder = opendir(roll_call->folder);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (shared_folder_origin(entry->d_name) == FILE_NOT_RESULTS)
            continue;
        struct file *file = file_named(roll_call, entry->d_name);
        if (file && are_old)
            file->is_old = true;
        else if (file && may_have_news(file))
            read_news(roll_call, file, dirfd(folder));
    }
    closedir(folder);
}

struct roll_call *roll_call_create(const char *folder, uint64_t invocation)
{
    struct error err;
    struct roll_call *roll_call = malloc(sizeof *roll_call);
    if (!roll_call)
        return NULL;
    *roll_call =
        (struct roll_call){.folder = folder, .invocation = invocation, .codec = codec_create(&err)};
    STAILQ_INIT(&roll_call->runs);
    if (!roll_call->codec) {
        roll_call_destroy(roll_call);
        return NULL;
    }
    visit_files(roll_call, true);
    return roll_call;
}

void roll_call_destroy(struct roll_call *roll_call)
{
    if (!roll_call)
        return;
    tdestroy(roll_call->files, free_file);
    for (struct run *run = STAILQ_FIRST(&roll_call->runs), *next; run; run = next) {
        next = STAILQ_NEXT(run, link);
        free(run);
    }
    codec_destroy(roll_call->codec);
    free(roll_call);
}

struct attendance roll_call_take(struct roll_call *roll_call)
{
    visit_files(roll_call, false);
    struct attendance attendance = {0};
    const struct run *run;
    STAILQ_FOREACH(run, &roll_call->runs, link)
    {
        attendance = run->attendance;
        if (lacks_ranks(run))
            break;
    }
    return attendance;
}
