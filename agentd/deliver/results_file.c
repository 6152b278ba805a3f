/* results_file.c - the file is opened for each record. On NFS only close reports a full quota and
 * shows the bytes to other nodes; and a folder that was removed is noticed, and made again. A frame
 * that a full disk cut short is completed before the next, so the file only ever grows. */
#include "agentd/deliver/results_file.h"

#include "common/path.h"
#include "common/text.h"
#include "proto/idle_tick.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CREATE_ATTEMPTS = 4 };

struct results {
    const char *folder;
    const char *node;
    char path[PATH_MAX]; /* empty until the file exists */
    uint8_t *owed;       /* the rest of a cut frame */
    size_t owed_size;
    struct error failure;
    bool lost_final;
    uint64_t unix_offset_ns; /* taken once, as a part does */
};

struct results *results_create(const char *folder, const char *node, struct error *err)
{
    struct results *results = malloc(sizeof *results);
    if (results)
        *results = (struct results){.folder = folder,
                                    .node = node,
                                    .unix_offset_ns =
                                        clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC)};
    else
        error_describe(err, "out of memory");
    return results;
}

void results_destroy(struct results *results)
{
    if (results)
        free(results->owed);
    free(results);
}

static int refuse_write(const struct results *results, struct error *err)
{
    return error_set(err, "cannot write to %s: %s", results->folder, strerror(errno));
}

static int create_file(struct results *results, struct error *err)
{
    char node[128], path[PATH_MAX];
    uint64_t id;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        return refuse_write(results, err);
    if (snprintf(path, sizeof path, "%s/%s-%016" PRIx64 FRAME_FILE_SUFFIX, results->folder,
                 text_to_file_name(results->node, node, sizeof node), id) >= (int)sizeof path)
        return error_set(err, "the path %.80s... is too long", path);
    /* Another launch that made the folder removes it if it is still empty when that one ends. */
    int fd = -1;
    for (uint32_t attempt = 0; attempt < CREATE_ATTEMPTS; attempt++) {
        if (path_make_folder(results->folder, 0777, err) != 0)
            return -1;
        fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != ENOENT)
            break;
    }
    if (fd < 0)
        return refuse_write(results, err);
    memcpy(results->path, path, sizeof path);
    results->owed_size = 0;
    return fd;
}

/* A file starts with a detail: nothing else means anything without one. */
static int open_file(struct results *results, enum frame_kind kind, struct error *err)
{
    if (*results->path) {
        const int fd = open(results->path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0)
            return fd;
        if ((errno != ENOENT && errno != ESTALE) || kind != FRAME_DETAIL)
            return refuse_write(results, err);
    } else if (kind != FRAME_DETAIL) {
        return error_set(err, "%s", results->failure.text);
    }
    return create_file(results, err);
}

/* Returns how much was written. If that is not all, errno says why. */
static size_t write_most(int fd, const uint8_t *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const ssize_t written = write(fd, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            break;
        done += written > 0 ? (size_t)written : 0;
    }
    return done;
}

static int write_frame(struct results *results, int fd, const struct frame *frame,
                       struct error *err)
{
    const size_t repaid = write_most(fd, results->owed, results->owed_size);
    results->owed_size -= repaid;
    if (results->owed_size > 0) {
        memmove(results->owed, results->owed + repaid, results->owed_size);
        return refuse_write(results, err);
    }
    const size_t written = write_most(fd, frame->bytes, frame->size);
    if (written == frame->size)
        return 0;
    refuse_write(results, err);
    free(results->owed);
    results->owed = written > 0 ? malloc(frame->size - written) : NULL;
    if (results->owed) {
        results->owed_size = frame->size - written;
        memcpy(results->owed, frame->bytes + written, results->owed_size);
    }
    return -1;
}

static int append(struct results *results, const struct frame *frame, struct error *err)
{
    const int fd = open_file(results, frame->header.kind, err);
    if (fd < 0)
        return -1;
    const int result = write_frame(results, fd, frame, err);
    return close(fd) != 0 ? refuse_write(results, err) : result;
}

int results_append(struct results *results, const struct frame *frame)
{
    struct error err;
    if (append(results, frame, &err) != 0) {
        results->failure = err;
        results->lost_final |= frame->header.final;
        return -1;
    }
    if (frame->header.kind == FRAME_DETAIL && !results->lost_final)
        *results->failure.text = '\0';
    return 0;
}

void results_touch(struct results *results)
{
    struct error err;
    const int fd = open_file(results, FRAME_DETAIL, &err);
    if (fd < 0)
        return;
    const struct timespec stamp =
        idle_tick_stamp(clock_ns(CLOCK_MONOTONIC) + results->unix_offset_ns);
    /* Only the owner may choose the time, and a file server may have mapped us to another user.
     * A second failure shows to readers as silence. */
    if (futimens(fd, (struct timespec[]){stamp, stamp}) != 0)
        futimens(fd, NULL);
    close(fd);
}

const char *results_failure(const struct results *results)
{
    return results->failure.text;
}
