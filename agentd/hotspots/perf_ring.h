/* perf_ring.h - the records of one perf event. Its owner chose what it records, and can write to
 * the ring, so we take only the head from there, and parse copies. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Longer records are cut. */
enum { PERF_RING_RECORD_BYTES = 640 };

struct perf_ring {
    struct perf_event_mmap_page *page;
    size_t data_bytes; /* a power of two */
    uint64_t tail;
};

struct perf_ring_record {
    union {
        struct perf_event_header header;
        char bytes[PERF_RING_RECORD_BYTES];
    };
    uint64_t at_ns; /* its last word */
};

/* Never blocks, whatever the descriptor is. */
bool perf_ring_is_sampler(int fd);

/* The mapping keeps the event alive, so the descriptor may be closed. */
bool perf_ring_map(struct perf_ring *ring, int fd, size_t data_bytes);
void perf_ring_unmap(struct perf_ring *ring);

/* Where the records end, which is never more than one lap ahead. */
uint64_t perf_ring_head(const struct perf_ring *ring);

/* Whether the ring is full, so that the kernel may have dropped records. */
bool perf_ring_is_full(const struct perf_ring *ring, uint64_t head);

/* Copies the record at `*at` and moves past it. Damage skips all the rest. */
bool perf_ring_next(const struct perf_ring *ring, uint64_t *at, uint64_t head,
                    struct perf_ring_record *record);

/* For a record that is longer than that. */
void perf_ring_copy(const struct perf_ring *ring, uint64_t at, void *out, size_t bytes);

/* Gives the room before `at` back to the kernel. */
void perf_ring_release(struct perf_ring *ring, uint64_t at);
