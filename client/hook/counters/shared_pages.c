/* shared_pages.c - the kernel keeps a peak only of resident memory, in which a shared page counts
 * in full. The proportional set size divides it among its users, but is found by a walk of all the
 * page tables. So we ask for that only when it can matter, and within a budget. */
#include "client/hook/counters/shared_pages.h"

#include "client/hook/base/procfs.h"
#include "client/hook/base/timebase.h"
#include "client/hook/segment/rows.h"
#include "client/preload/compiler.h"
#include "common/saturating.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TOLERANCE = 32,          /* a part in so many of the resident memory makes no difference */
    REST_PER_WALK = 2000,    /* times as long as the walk took */
    FIRST_WALK_MS = 1000,    /* a shorter run is spared it... */
    NOTABLE_BYTES = 1 << 25, /* ...unless it maps this much */
    LAST_CHANCES = 4,        /* walks beyond the budget */
    STATUS_BYTES = 16384,
};

struct residence {
    uint64_t peak_bytes;
    uint64_t resident_bytes;
    uint64_t mapped_bytes; /* of files and shared memory, which others may map too */
};

static struct {
    bool is_busy; /* guards the rest */
    struct segment_counters *counters;
    uint64_t peak_bytes;        /* at the last review */
    uint64_t others_bytes;      /* at the last walk, less what has been unmapped since */
    uint64_t most_mapped_bytes; /* at any walk */
    uint64_t start_ticks;
    uint64_t walk_due_ticks;
    unsigned last_chances_taken;
    char text[STATUS_BYTES];
} pages;

static bool read_text(const char *path)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const ssize_t length = procfs_read(file, pages.text, sizeof pages.text - 1);
    close(file);
    pages.text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static uint64_t bytes_of(const char *key)
{
    const char *line = strstr(pages.text, key);
    return line ? 1024 * strtoull(line + strlen(key), NULL, 10) : 0;
}

/* Growth by half has cost the program far more in page faults than a walk does. But nothing shows
 * that another process has mapped our pages since the last walk. */
static bool grants_walk(const struct residence *now, bool is_last_chance)
{
    if (now->mapped_bytes < now->resident_bytes / TOLERANCE)
        return false;
    if (timebase_now() >= pages.walk_due_ticks ||
        now->mapped_bytes >= pages.most_mapped_bytes * 3 / 2 + NOTABLE_BYTES)
        return true;
    if (!is_last_chance || now->mapped_bytes < NOTABLE_BYTES ||
        pages.last_chances_taken == LAST_CHANCES)
        return false;
    pages.last_chances_taken++;
    return true;
}

/* One rank's walk holds up all that wait for it. If each kept its own pace, some rank of a large
 * job would walk every second. So all choose from the same few moments, whose gaps double. */
static uint64_t first_moment_from(uint64_t ticks)
{
    uint64_t age_ticks = FIRST_WALK_MS * timebase.ticks_per_ms;
    while (age_ticks && pages.start_ticks + age_ticks < ticks)
        age_ticks *= 2;
    return pages.start_ticks + age_ticks;
}

static void walk(const struct residence *now)
{
    const uint64_t start = timebase_now();
    if (read_text("/proc/self/smaps_rollup")) {
        const uint64_t resident_bytes = bytes_of("\nRss:");
        pages.others_bytes = saturating_between(bytes_of("\nPss:"), resident_bytes);
    }
    pages.most_mapped_bytes = max_u64(pages.most_mapped_bytes, now->mapped_bytes);
    const uint64_t end = timebase_now();
    pages.walk_due_ticks = first_moment_from(end + saturating_between(start, end) * REST_PER_WALK);
}

static void review(bool is_last_chance)
{
    if (!read_text("/proc/self/status"))
        return;
    const struct residence now = {bytes_of("\nVmHWM:"), bytes_of("\nVmRSS:"),
                                  bytes_of("\nRssFile:") + bytes_of("\nRssShmem:")};
    const uint64_t before_bytes = pages.others_bytes;
    if (grants_walk(&now, is_last_chance))
        walk(&now);
    pages.others_bytes = min_u64(pages.others_bytes, now.mapped_bytes);

    uint64_t at_peak_bytes = pages.counters->others_rss_bytes;
    if (now.resident_bytes >= now.peak_bytes - now.peak_bytes / TOLERANCE) {
        /* Ranks that have ended leave it their share, but their own peaks have that already. */
        at_peak_bytes = at_peak_bytes > pages.others_bytes
                            ? min_u64(at_peak_bytes, now.mapped_bytes)
                            : pages.others_bytes;
    } else if (now.peak_bytes > pages.peak_bytes + now.peak_bytes / TOLERANCE) {
        at_peak_bytes = before_bytes; /* a peak came and went since the last review */
    }
    pages.peak_bytes = now.peak_bytes;
    SEGMENT_SET(pages.counters->others_rss_bytes, at_peak_bytes);
}

static void review_if_free(bool is_last_chance)
{
    if (!__atomic_load_n(&pages.counters, __ATOMIC_ACQUIRE) ||
        __atomic_exchange_n(&pages.is_busy, true, __ATOMIC_ACQUIRE))
        return;
    KEEP_THREAD_STATE;
    review(is_last_chance);
    __atomic_store_n(&pages.is_busy, false, __ATOMIC_RELEASE);
}

void shared_pages_update(void)
{
    review_if_free(false);
}

void shared_pages_review(void)
{
    review_if_free(true);
}

void shared_pages_start(struct segment_counters *counters)
{
    pages.start_ticks = timebase_now();
    pages.walk_due_ticks = first_moment_from(pages.start_ticks);
    __atomic_store_n(&pages.counters, counters, __ATOMIC_RELEASE);
}
