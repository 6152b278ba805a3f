#include "agentd/hotspots/perf_ring.h"

#include "common/saturating.h"
#include "proto/segment_sampling.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SAMPLER_NAME "anon_inode:[perf_event]"

/* A sample, and the notice of a loss that would come before it. */
enum { LEAST_ROOM_BYTES = 128 };

bool perf_ring_is_sampler(int fd)
{
    char link[sizeof "/proc/self/fd/2147483647"], name[sizeof SAMPLER_NAME];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, name, sizeof name) == sizeof name - 1 &&
           memcmp(name, SAMPLER_NAME, sizeof name - 1) == 0;
}

bool perf_ring_map(struct perf_ring *ring, int fd, size_t data_bytes)
{
    const size_t page_bytes = (size_t)getpagesize();
    data_bytes = sampling_ring_data_bytes(data_bytes);
    void *page = mmap(NULL, page_bytes + data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return false;
    *ring = (struct perf_ring){page, data_bytes, 0};
    return true;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    munmap(ring->page, (size_t)getpagesize() + ring->data_bytes);
}

uint64_t perf_ring_head(const struct perf_ring *ring)
{
    const uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    return head - ring->tail <= ring->data_bytes ? head : ring->tail;
}

bool perf_ring_is_full(const struct perf_ring *ring, uint64_t head)
{
    return head - ring->tail > ring->data_bytes - LEAST_ROOM_BYTES;
}

void perf_ring_copy(const struct perf_ring *ring, uint64_t at, void *out, size_t bytes)
{
    const char *data = (const char *)ring->page + getpagesize();
    const size_t start = at % ring->data_bytes, first = min_u64(bytes, ring->data_bytes - start);
    memcpy(out, data + start, first);
    memcpy((char *)out + first, data, bytes - first);
}

bool perf_ring_next(const struct perf_ring *ring, uint64_t *at, uint64_t head,
                    struct perf_ring_record *record)
{
    struct perf_event_header header;
    perf_ring_copy(ring, *at, &header, sizeof header);
    if (header.size < sizeof header + sizeof record->at_ns || header.size > head - *at) {
        *at = head;
        return false;
    }
    perf_ring_copy(ring, *at, record->bytes, min_u64(header.size, sizeof record->bytes));
    record->header = header;
    *at += header.size;
    perf_ring_copy(ring, *at - sizeof record->at_ns, &record->at_ns, sizeof record->at_ns);
    return true;
}

void perf_ring_release(struct perf_ring *ring, uint64_t at)
{
    ring->tail = at;
    __atomic_store_n(&ring->page->data_tail, at, __ATOMIC_RELEASE);
}
