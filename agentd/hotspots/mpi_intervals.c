/* mpi_intervals.c - the hook logs a call before it clears the call's start, so the start is read
 * first. */
#include "agentd/hotspots/mpi_intervals.h"

#include "agentd/segment/read.h"
#include "common/array.h"
#include "common/saturating.h"

#include <stdlib.h>

/* The oldest rows may be overwritten while we copy. */
enum { SAFE_ROWS = SAMPLING_LOG_ROWS - 256 };

static void add_calls_in_progress(struct mpi_intervals *intervals,
                                  const struct mpi_intervals_source *source, size_t block,
                                  uint32_t thread)
{
    struct segment_activity activity;
    if (!SEGMENT_READ(source->segment_fd, threads[block].activity, &activity, 1))
        return;
    if (activity.call_start_ticks)
        intervals->rows[intervals->count++] = (struct segment_span){
            source->instant_ns(source->context, activity.call_start_ticks), UINT64_MAX, thread};
    if (activity.spin_start_ticks)
        intervals->rows[intervals->count++] = (struct segment_span){
            source->instant_ns(source->context, activity.spin_start_ticks),
            source->instant_ns(source->context, activity.spin_seen_ticks), thread};
}

static bool add_log(struct mpi_intervals *intervals, const struct mpi_intervals_source *source,
                    size_t log, uint64_t written, uint64_t *done, uint64_t now_ns)
{
    const size_t count = min_u64(saturating_between(*done, written), SAFE_ROWS);
    if (count == 0)
        return true;
    if (!ARRAY_RESERVE(intervals->rows, intervals->count, count))
        return false;
    struct segment_span *rows = intervals->rows + intervals->count;
    const size_t start = (written - count) % SAMPLING_LOG_ROWS;
    const size_t first = min_u64(count, SAMPLING_LOG_ROWS - start);
    if (!SEGMENT_READ(source->segment_fd, sampling.logs[log][start], rows, first) ||
        (first < count &&
         !SEGMENT_READ(source->segment_fd, sampling.logs[log], rows + first, count - first)))
        return false;
    intervals->count += count;
    if (log == SAMPLING_PAUSE_LOG && written - count > *done)
        intervals->known_from_ns = rows[0].from_ns;
    *done = written - count;
    for (size_t i = 0; i < count && rows[i].until_ns <= now_ns; i++)
        ++*done;
    return true;
}

static int in_order(const void *left, const void *right)
{
    const struct segment_span *a = left, *b = right;
    if (a->thread != b->thread)
        return a->thread > b->thread ? 1 : -1;
    return (a->from_ns > b->from_ns) - (a->from_ns < b->from_ns);
}

static void join_overlapping(struct mpi_intervals *intervals)
{
    qsort(intervals->rows, intervals->count, sizeof *intervals->rows, in_order);
    size_t kept = 0;
    for (size_t i = 0; i < intervals->count; i++) {
        const struct segment_span span = intervals->rows[i];
        struct segment_span *last = &intervals->rows[kept ? kept - 1 : 0];
        if (kept && last->thread == span.thread && span.from_ns <= last->until_ns)
            last->until_ns = max_u64(last->until_ns, span.until_ns);
        else
            intervals->rows[kept++] = span;
    }
    intervals->count = kept;
}

bool mpi_intervals_read(struct mpi_intervals *intervals, struct mpi_intervals_cursor *cursor,
                        const struct mpi_intervals_source *source, uint64_t now_ns)
{
    struct segment_log_head heads[SAMPLING_LOGS];
    *intervals = (struct mpi_intervals){0};
    /* Room for the pause, and for a call and a spin in progress in each thread. */
    if (!ARRAY_RESERVE(intervals->rows, 0, (size_t)2 * SAMPLING_LOGS) ||
        !SEGMENT_READ(source->segment_fd, sampling.log_heads, heads, SAMPLING_LOGS))
        return false;
    intervals->rows[intervals->count++] =
        (struct segment_span){source->paused_since_ns, UINT64_MAX, 0};
    for (size_t block = 0; block < SAMPLING_PAUSE_LOG; block++)
        if (heads[block].thread)
            add_calls_in_progress(intervals, source, block, heads[block].thread);
    if (!SEGMENT_READ(source->segment_fd, sampling.log_heads, heads, SAMPLING_LOGS))
        return false;
    for (size_t log = 0; log < SAMPLING_LOGS; log++)
        if (!add_log(intervals, source, log, heads[log].written, &cursor->done[log], now_ns))
            return false;
    join_overlapping(intervals);
    return true;
}

bool mpi_intervals_contain(const struct mpi_intervals *intervals, uint32_t thread, uint64_t at_ns)
{
    const struct segment_span moment = {.from_ns = at_ns, .thread = thread};
    size_t after = 0;
    for (size_t high = intervals->count; after < high;) {
        const size_t middle = after + (high - after) / 2;
        if (in_order(&intervals->rows[middle], &moment) <= 0)
            after = middle + 1;
        else
            high = middle;
    }
    return after && intervals->rows[after - 1].thread == thread &&
           at_ns <= intervals->rows[after - 1].until_ns;
}
