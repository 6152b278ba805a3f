/* trace_scan.c - a header says where the next one is. If none is there, the frame may have been cut
 * short and others appended to it, so the search for the next starts inside the frame. */
#include "aggregatord/store/traces/trace_scan.h"

#include "common/saturating.h"
#include "proto/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SEARCH_BYTES = 4096 };

/* `frame` is set if a header is at `offset`; `offset` is the end of the scan if there is none. */
struct found {
    uint64_t offset;
    struct frame frame;
};

static enum frame_status parse_header(const uint8_t *bytes, size_t size, struct frame *frame,
                                      struct error *cause)
{
    const enum frame_status status =
        frame_parse(bytes, min_u64(size, FRAME_HEADER_BYTES), frame, cause);
    frame->bytes = NULL;
    return status == FRAME_PARTIAL && size >= FRAME_HEADER_BYTES ? FRAME_WHOLE : status;
}

static int find_header(int fd, uint64_t from, uint64_t to, struct found *found, struct error *err)
{
    uint8_t bytes[SEARCH_BYTES];
    struct error ignored;
    for (size_t size = sizeof bytes; from < to && size == sizeof bytes;
         from += sizeof bytes - FRAME_HEADER_BYTES + 1) {
        size = min_u64(sizeof bytes, to - from);
        if (results_file_read(fd, bytes, &size, from, err) != 0)
            return -1;
        for (size_t at = 0; at + FRAME_HEADER_BYTES <= size; at++)
            if (frame_may_start_with(bytes[at]) &&
                parse_header(bytes + at, size - at, &found->frame, &ignored) == FRAME_WHOLE) {
                found->offset = from + at;
                return 0;
            }
    }
    found->offset = to;
    return 0;
}

static void note_damage(struct results_scan *scan, const struct error *cause)
{
    if (scan->damaged++ == 0)
        scan->cause = *cause;
}

/* Finds the header after `last`, which is a frame of no size before the first. */
static int find_next(int fd, const struct found *last, uint64_t to, struct found *next,
                     struct results_scan *scan, struct error *err)
{
    const uint64_t expected = last->offset + last->frame.size;
    uint8_t header[FRAME_HEADER_BYTES];
    size_t size = min_u64(sizeof header, saturating_between(expected, to));
    if (results_file_read(fd, header, &size, expected, err) != 0)
        return -1;
    struct error cause = {"a frame is cut short"};
    const enum frame_status status = parse_header(header, size, &next->frame, &cause);
    next->offset = expected;
    if (status == FRAME_WHOLE || expected == to)
        return 0;
    if (find_header(fd, last->offset + 1, to, next, err) != 0)
        return -1;
    if (status == FRAME_PARTIAL && next->offset == to)
        scan->cut = true;
    else
        note_damage(scan, &cause);
    return 0;
}

int trace_scan(int fd, uint64_t from, uint64_t to, results_visitor visit, void *context,
               struct results_scan *scan, struct error *err)
{
    *scan = (struct results_scan){0};
    for (struct found last = {.offset = from}, next; last.offset < to; last = next) {
        if (find_next(fd, &last, to, &next, scan, err) != 0)
            return -1;
        const bool is_whole = last.frame.size > 0 && last.offset + last.frame.size <= next.offset;
        if (is_whole && visit(context, &last.frame, last.offset, err) != 0)
            return -1;
    }
    return 0;
}

static int open_part(const char *folder, uint64_t part, int flags, uint64_t *size,
                     struct error *err)
{
    char path[PATH_MAX + sizeof(struct trace_file_name)];
    snprintf(path, sizeof path, "%s/%s", folder, trace_file_name(part).text);
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | flags);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        *size = (uint64_t)status.st_size;
        return fd;
    }
    const int cause = fd < 0 ? errno : EINVAL;
    error_describe(err, "cannot read the trace %s: %s", path,
                   fd < 0 ? strerror(cause) : "not a regular file");
    if (fd >= 0)
        close(fd);
    *size = 0;
    errno = cause;
    return -1;
}

int trace_scan_open(const char *folder, uint64_t part, uint64_t *size, struct error *err)
{
    return open_part(folder, part, 0, size, err);
}

int trace_scan_open_no_link(const char *folder, uint64_t part, uint64_t *size, struct error *err)
{
    return open_part(folder, part, O_NOFOLLOW, size, err);
}
