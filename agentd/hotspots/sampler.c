/* sampler.c - a ring that fills up drops samples, and says so only once it has room again. So the
 * time from the main thread's last sample in a full ring is not counted as sampled. */
#include "agentd/hotspots/sampler.h"

#include "common/saturating.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OTHER_RING_BYTES = 16 * 1024,
    RECORD_MMAP2 = 10, /* older headers do not name these */
    MISC_BUILD_ID = 1 << 14,
    KERNEL_BUILD_ID_BYTES = 20,
};

/* PERF_RECORD_MMAP2, up to the file's name. */
struct mapping_record {
    struct perf_event_header header;
    uint32_t process, thread;
    uint64_t start, bytes, file_offset;
    uint8_t build_id_bytes, reserved[3], build_id[KERNEL_BUILD_ID_BYTES];
    uint32_t protection, flags;
};

/* PERF_RECORD_LOST. */
struct loss_record {
    struct perf_event_header header;
    uint64_t id, count;
};

struct reading {
    struct sampling *sampling;
    const struct sampling_moment *moment;
    struct spans spans;
    uint64_t from_ns;   /* samples before this are not ours to count */
    uint64_t missed_ns; /* since then, for want of room in the main thread's ring */
};

struct sampling *sampling_create(void)
{
    return calloc(1, sizeof(struct sampling));
}

static void drop(struct ring_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        ring_unmap(&set->rings[i]);
    free(set->rings);
    *set = (struct ring_set){0};
}

void sampling_drop_rings(struct sampling *sampling)
{
    drop(&sampling->current);
    drop(&sampling->offered);
}

void sampling_destroy(struct sampling *sampling)
{
    if (!sampling)
        return;
    sampling_drop_rings(sampling);
    code_map_clear(&sampling->map);
    spots_clear(&sampling->spots);
    free(sampling);
}

/* Those of a first offer have always been there, as far as any sample can tell. */
static void read_mappings(struct sampling *sampling, int segment_fd)
{
    const struct segment_sampling_head *head = &sampling->offered.head;
    struct segment_mapping mapping;
    for (size_t i = 0; i < min_u64(head->mapping_count, SAMPLING_MAPPINGS); i++)
        if (pread(segment_fd, &mapping, sizeof mapping,
                  (off_t)(offsetof(struct segment, sampling.mappings) + i * sizeof mapping)) ==
            sizeof mapping)
            code_map_add(&sampling->map, &mapping, true, sampling->read_ns ? head->opened_ns : 0);
}

bool sampling_take(struct sampling *sampling, int segment_fd, const int *fds, size_t count,
                   uint64_t spare_bytes)
{
    struct ring_set *set = &sampling->offered;
    drop(set);
    set->rings = calloc(count, sizeof *set->rings);
    sampling->lacks_main_ring =
        !set->rings ||
        pread(segment_fd, &set->head, sizeof set->head, offsetof(struct segment, sampling.head)) !=
            sizeof set->head ||
        !ring_map(&set->rings[0], fds[0], SAMPLING_MAIN_RING_BYTES);
    if (sampling->lacks_main_ring)
        return false;
    set->count = 1;
    if (!set->head.opened_ns)
        set->head.opened_ns = clock_ns(CLOCK_MONOTONIC);
    const uint64_t others =
        spare_bytes / ((size_t)getpagesize() + sampling_ring_data_bytes(OTHER_RING_BYTES));
    for (size_t i = 1; i < count && i <= others; i++)
        set->count += ring_map(&set->rings[set->count], fds[i], OTHER_RING_BYTES);
    sampling->lacks_other_rings |= set->count < count;
    read_mappings(sampling, segment_fd);
    return true;
}

static void note_mapping(struct sampling *sampling, const struct ring_record *record)
{
    struct mapping_record given;
    if (record->header.size <= sizeof given)
        return;
    memcpy(&given, record->bytes, sizeof given);
    if (given.process != sampling->current.head.process)
        return;
    const bool knows_build_id = given.header.misc & MISC_BUILD_ID;
    struct segment_mapping mapping = {
        .start = given.start,
        .bytes = given.bytes,
        .file_offset = given.file_offset,
        .build_id_bytes =
            knows_build_id ? (uint32_t)min_u64(given.build_id_bytes, sizeof given.build_id) : 0};
    memcpy(mapping.build_id, given.build_id, sizeof given.build_id);
    memcpy(mapping.path, record->bytes + sizeof given,
           min_u64(given.header.size - sizeof given, sizeof mapping.path));
    code_map_add(&sampling->map, &mapping, knows_build_id, record->at_ns);
}

/* The main thread is also in the rings of the threads that inherit from it. */
static void count_sample(const struct reading *reading, const struct ring_record *record,
                         bool in_main_ring)
{
    struct sampling *sampling = reading->sampling;
    struct sampling_record sample;
    memcpy(&sample, record->bytes, sizeof sample);
    const bool is_main = sample.thread == sampling->current.head.main_thread;
    if (is_main != in_main_ring || sample.process != sampling->current.head.process ||
        sample.at_ns < reading->from_ns || sample.at_ns > reading->moment->until_ns ||
        spans_hold(&reading->spans, 0, sample.at_ns))
        return;
    const bool is_known = sample.at_ns >= reading->spans.known_from_ns;
    if (is_known && spans_hold(&reading->spans, sample.thread, sample.at_ns))
        ++*(is_main ? &sampling->main_in_mpi : &sampling->others_in_mpi);
    else if (!is_known ||
             !spots_add(&sampling->spots,
                        code_map_find(&sampling->map, sample.address, sample.at_ns), is_main))
        sampling->lost_samples++;
}

static void count_loss(struct sampling *sampling, const struct ring_record *record)
{
    struct loss_record loss;
    memcpy(&loss, record->bytes, sizeof loss);
    sampling->lost_samples = saturating_sum(sampling->lost_samples, loss.count);
}

static void read_mapping_records(struct sampling *sampling, const struct ring *ring)
{
    struct ring_record record;
    const uint64_t head = ring_head(ring);
    for (uint64_t at = ring->tail; at != head && ring_next(ring, &at, head, &record);)
        if (record.header.type == RECORD_MMAP2)
            note_mapping(sampling, &record);
}

static void read_samples(struct reading *reading, struct ring *ring, bool is_main_ring)
{
    const uint64_t head = ring_head(ring), now_ns = reading->moment->now_ns;
    uint64_t at = ring->tail, last_ns = reading->from_ns;
    for (struct ring_record record; at != head && ring_next(ring, &at, head, &record);) {
        const struct perf_event_header *header = &record.header;
        if (record.at_ns > now_ns) {
            at -= header->size;
            break;
        }
        last_ns = max_u64(last_ns, record.at_ns);
        if (header->type == PERF_RECORD_SAMPLE && header->size == sizeof(struct sampling_record))
            count_sample(reading, &record, is_main_ring);
        else if (header->type == PERF_RECORD_LOST && header->size >= sizeof(struct loss_record))
            count_loss(reading->sampling, &record);
    }
    if (is_main_ring && ring_is_full(ring, head))
        reading->missed_ns = saturating_between(last_ns, reading->moment->until_ns);
    ring_release(ring, at);
}

/* Of the window's growth since the last reading, the share that these rings saw. */
static void add_sampled_time(const struct reading *reading)
{
    struct sampling *sampling = reading->sampling;
    const struct sampling_moment *moment = reading->moment;
    const uint64_t since_ns = max_u64(sampling->read_ns, moment->from_ns);
    const uint64_t seen_from_ns =
        max_u64(max_u64(since_ns, sampling->current.head.opened_ns), reading->spans.known_from_ns);
    const double unseen = saturating_share(
        since_ns, saturating_sum(seen_from_ns, reading->missed_ns), moment->until_ns);
    const uint64_t grown_ns = saturating_between(sampling->read_window_ns, moment->window_ns);
    sampling->sampled_ns += grown_ns - min_u64(saturating_scaled(grown_ns, unseen), grown_ns);
}

static void read_rings(struct sampling *sampling, const struct sampling_moment *moment,
                       uint64_t from_ns)
{
    struct reading reading = {sampling, moment, .from_ns = max_u64(from_ns, moment->from_ns)};
    const struct ring_set *set = &sampling->current;
    if (spans_read(&reading.spans, &sampling->cursor, &moment->spans, moment->now_ns)) {
        for (size_t i = 0; i < set->count && !account_is_overdrawn(moment->account); i++)
            read_mapping_records(sampling, &set->rings[i]);
        for (size_t i = 0; i < set->count && !account_is_overdrawn(moment->account); i++)
            read_samples(&reading, &set->rings[i], i == 0);
        add_sampled_time(&reading);
        sampling->read_ns = moment->now_ns;
        sampling->read_window_ns = moment->window_ns;
    }
    free(reading.spans.rows);
}

void sampling_read(struct sampling *sampling, const struct sampling_moment *moment)
{
    if (sampling->current.count)
        read_rings(sampling, moment, 0);
    if (!sampling->offered.count)
        return;
    drop(&sampling->current);
    sampling->current = sampling->offered;
    sampling->offered = (struct ring_set){0};
    read_rings(sampling, moment, sampling->read_ns);
}

static size_t bytes_of(const struct ring_set *set)
{
    size_t bytes = 0;
    for (size_t i = 0; i < set->count; i++)
        bytes += (size_t)getpagesize() + set->rings[i].data_bytes;
    return bytes;
}

size_t sampling_bytes(const struct sampling *sampling)
{
    return sizeof *sampling + sampling->map.bytes + spots_bytes(&sampling->spots) +
           bytes_of(&sampling->current) + bytes_of(&sampling->offered);
}
