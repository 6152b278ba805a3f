#include "agentd/segment/arrivals.h"

#include "common/saturating.h"

#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

enum { ATTEMPTS = 3 };

static bool copy(int segment_fd, void *out, size_t size, size_t offset)
{
    return pread(segment_fd, out, size, (off_t)(offsetof(struct segment, arrivals) + offset)) ==
           (ssize_t)size;
}

static bool attempt_read(struct arrivals_copy *arrivals, int segment_fd, uint32_t most)
{
    struct segment_arrivals_head head, after;
    if (!copy(segment_fd, &head, sizeof head, 0) || head.generation % 2)
        return false;
    const uint32_t count = (uint32_t)min_u64(head.used, most);
    if (count == 0) {
        arrivals_clear(arrivals);
        return true;
    }
    struct segment_arrival *rows = calloc(count, sizeof *rows);
    if (!rows ||
        !copy(segment_fd, rows, count * sizeof *rows, offsetof(struct segment_arrivals, rows)) ||
        !copy(segment_fd, &after, sizeof after, 0) || after.generation != head.generation) {
        free(rows);
        return false;
    }
    free(arrivals->rows);
    *arrivals = (struct arrivals_copy){rows, count, head.threshold_ticks};
    return true;
}

void arrivals_read(struct arrivals_copy *arrivals, int segment_fd, uint32_t ranks_expected)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++)
        if (attempt_read(arrivals, segment_fd, arrivals_allowed(ranks_expected)))
            return;
}

void arrivals_clear(struct arrivals_copy *arrivals)
{
    free(arrivals->rows);
    *arrivals = (struct arrivals_copy){0};
}
