/* results_file.c - the file is opened for each record. On NFS only close reports a full quota and
 * shows the bytes to other nodes; and a folder that was removed is noticed, and made again. A frame
 * that a full disk cut short is completed before the next, so the file only ever grows. */
#include "agentd/deliver/results_file.h"

#include "common/path.h"
#include "common/text.h"
#include "proto/idle_totals.h"
#include "proto/trace_file.h"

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

struct results_file {
    const char *folder;
    const char *node;
    char path[PATH_MAX]; /* empty until the file exists */
    uint8_t *unwritten;  /* the rest of a cut frame */
    size_t unwritten_size;
    struct error failure;
    bool lost_final;
    uint64_t unix_offset_ns; /* taken once, as a part does */
};

struct results_file *results_file_create(const char *folder, const char *node, struct error *err)
{
    struct results_file *file = malloc(sizeof *file);
    if (file)
        *file = (struct results_file){.folder = folder,
                                      .node = node,
                                      .unix_offset_ns =
                                          clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC)};
    else
        error_describe(err, "out of memory");
    return file;
}

void results_file_destroy(struct results_file *file)
{
    if (file)
        free(file->unwritten);
    free(file);
}

static int refuse_write(const struct results_file *file, struct error *err)
{
    return error_set(err, "cannot write to %s: %s", file->folder, strerror(errno));
}

static int create_file(struct results_file *file, struct error *err)
{
    char node[128], path[PATH_MAX];
    uint64_t id;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        return refuse_write(file, err);
    if (snprintf(path, sizeof path, "%s/%s-%016" PRIx64 FRAME_FILE_SUFFIX, file->folder,
                 text_to_file_name(file->node, node, sizeof node), id) >= (int)sizeof path)
        return error_set(err, "the path %.80s... is too long", path);
    /* Another launch that made the folder removes it on exit, if it is still empty. */
    int fd = -1;
    for (uint32_t attempt = 0; attempt < CREATE_ATTEMPTS; attempt++) {
        if (path_make_folder(file->folder, 0777, err) != 0)
            return -1;
        fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != ENOENT)
            break;
    }
    if (fd < 0)
        return refuse_write(file, err);
    memcpy(file->path, path, sizeof path);
    file->unwritten_size = 0;
    return fd;
}

/* A file starts with a detail, since readers cannot interpret other records without one. */
static int open_file(struct results_file *file, enum frame_kind kind, struct error *err)
{
    if (*file->path) {
        const int fd = open(file->path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0)
            return fd;
        if ((errno != ENOENT && errno != ESTALE) || kind != FRAME_DETAIL)
            return refuse_write(file, err);
    } else if (kind != FRAME_DETAIL) {
        return error_set(err, "%s", file->failure.text);
    }
    return create_file(file, err);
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

static int write_frame(struct results_file *file, int fd, const struct frame *frame,
                       struct error *err)
{
    const size_t completed = write_most(fd, file->unwritten, file->unwritten_size);
    file->unwritten_size -= completed;
    if (file->unwritten_size > 0) {
        memmove(file->unwritten, file->unwritten + completed, file->unwritten_size);
        return refuse_write(file, err);
    }
    const size_t written = write_most(fd, frame->bytes, frame->size);
    if (written == frame->size)
        return 0;
    refuse_write(file, err);
    free(file->unwritten);
    file->unwritten = written > 0 ? malloc(frame->size - written) : NULL;
    if (file->unwritten) {
        file->unwritten_size = frame->size - written;
        memcpy(file->unwritten, frame->bytes + written, file->unwritten_size);
    }
    return -1;
}

static int append(struct results_file *file, const struct frame *frame, struct error *err)
{
    const int fd = open_file(file, frame->header.kind, err);
    if (fd < 0)
        return -1;
    const int result = write_frame(file, fd, frame, err);
    return close(fd) != 0 ? refuse_write(file, err) : result;
}

/* A truncated block is not completed: readers skip it, and it holds no counts. Others who may write
 * to the folder can predict the name, and a FIFO there must not block us. */
static int append_block(const struct results_file *file, const struct frame *frame)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", file->folder,
                 trace_file_name(frame->header.part).text) >= (int)sizeof path)
        return -1;
    const int fd =
        open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (fd < 0)
        return -1;
    struct stat status;
    const bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    const size_t written = is_file ? write_most(fd, frame->bytes, frame->size) : 0;
    return close(fd) == 0 && written == frame->size ? 0 : -1;
}

int results_file_append(struct results_file *file, const struct frame *frame)
{
    if (frame->header.kind == FRAME_TRACE)
        return append_block(file, frame);
    struct error err;
    if (append(file, frame, &err) != 0) {
        file->failure = err;
        file->lost_final |= frame->header.final;
        return -1;
    }
    if (frame->header.kind == FRAME_DETAIL && !file->lost_final)
        *file->failure.text = '\0';
    return 0;
}

void results_file_touch(struct results_file *file)
{
    struct error err;
    const int fd = open_file(file, FRAME_DETAIL, &err);
    if (fd < 0)
        return;
    const struct timespec stamp =
        idle_totals_stamp(clock_ns(CLOCK_MONOTONIC) + file->unix_offset_ns);
    /* Only the owner may choose the time, and a file server may have mapped us to another user.
     * A second failure shows to readers as silence. */
    if (futimens(fd, (struct timespec[]){stamp, stamp}) != 0)
        futimens(fd, NULL);
    close(fd);
}

const char *results_file_failure(const struct results_file *file)
{
    return file->failure.text;
}
