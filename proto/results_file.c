/* results_file.c - reads through a window that always holds the largest frame, or the rest of the
 * file. Not through mmap, which kills a reader whose file shrinks. */
#include "proto/results_file.h"

#include "proto/limits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGEST_FRAME_BYTES = FRAME_HEADER_BYTES + LIMIT_PAYLOAD_BYTES,
    WINDOW_BYTES = 2 * LARGEST_FRAME_BYTES,
};

struct window {
    int fd;
    uint64_t file_size;
    uint8_t *bytes;
    uint64_t offset; /* of bytes[0] */
    size_t size;
};

int results_file_read(int fd, uint8_t *bytes, size_t *size, uint64_t offset, struct error *err)
{
    size_t done = 0;
    for (ssize_t got = 1; done < *size && got != 0;) {
        got = pread(fd, bytes + done, *size - done, (off_t)(offset + done));
        if (got < 0 && errno != EINTR)
            return error_set(err, "%s", strerror(errno));
        done += got > 0 ? (size_t)got : 0;
    }
    *size = done;
    return 0;
}

static bool reaches_end(const struct window *window)
{
    return window->offset + window->size == window->file_size;
}

static int slide_to(struct window *window, uint64_t offset, struct error *err)
{
    if (reaches_end(window) || offset + LARGEST_FRAME_BYTES <= window->offset + window->size)
        return 0;
    const uint64_t rest = window->file_size - offset;
    const size_t wanted = rest < WINDOW_BYTES ? rest : WINDOW_BYTES;
    window->offset = offset;
    window->size = wanted;
    if (results_file_read(window->fd, window->bytes, &window->size, offset, err) != 0)
        return -1;
    if (window->size < wanted)
        window->file_size = offset + window->size;
    return 0;
}

/* Returns how far to go on. */
static size_t pass_over(const struct window *window, const uint8_t *data, size_t size)
{
    const size_t next = frame_skip_damage(data, size);
    /* A frame that the window cuts off was not seen to be whole. */
    const size_t examined = reaches_end(window) ? size : size - LARGEST_FRAME_BYTES + 1;
    return next < size ? next : examined;
}

static void note_damage(struct results_scan *scan, enum frame_status status,
                        const struct error *cause)
{
    if (scan->damaged++ == 0 || status == FRAME_OTHER_VERSION)
        scan->cause = *cause;
}

static int scan_window(struct window *window, results_visitor visit, void *context,
                       struct results_scan *scan, struct error *err)
{
    bool in_damage = false;
    for (uint64_t offset = 0; offset < window->file_size;) {
        if (slide_to(window, offset, err) != 0)
            return -1;
        const uint8_t *data = window->bytes + (offset - window->offset);
        const size_t size = window->offset + window->size - offset;
        struct frame frame;
        struct error cause;
        const enum frame_status status = frame_parse(data, size, &frame, &cause);
        if (status == FRAME_WHOLE && visit(context, &frame, offset, err) != 0)
            return -1;
        const size_t step = status == FRAME_WHOLE ? frame.size : pass_over(window, data, size);
        if (status == FRAME_PARTIAL && step == size)
            scan->cut = true;
        else if (status == FRAME_PARTIAL)
            note_damage(scan, status, &(struct error){"a frame is cut short"});
        else if (status != FRAME_WHOLE && !in_damage)
            note_damage(scan, status, &cause);
        in_damage = status != FRAME_WHOLE;
        offset += step;
    }
    return 0;
}

int results_file_scan(int fd, uint64_t size, results_visitor visit, void *context,
                      struct results_scan *scan, struct error *err)
{
    *scan = (struct results_scan){0};
    if (size == 0)
        return 0;
    struct window window = {fd, size, malloc(size < WINDOW_BYTES ? size : WINDOW_BYTES), 0, 0};
    if (!window.bytes)
        return error_set(err, "out of memory");
    const int result = scan_window(&window, visit, context, scan, err);
    free(window.bytes);
    return result;
}
