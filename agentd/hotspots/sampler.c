/* sampler.c - a ring that fills up drops samples, and says so only once it has room again. So the
 * time from the main thread's last sample in a full ring is not counted as sampled. */
#include "agentd/hotspots/sampler.h"

#include "agentd/segment/read.h"
#include "common/saturating.h"

#include <stdlib.h>
#include <string.h>

enum {
    OTHER_RING_BYTES = 16 * 1024,
    STACKS_RING_BYTES = 256 * 1024,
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
    struct sampler *sampler;
    const struct sampler_moment *moment;
    struct mpi_intervals intervals;
    uint64_t from_ns;   /* samples before this are not ours to count */
    uint64_t missed_ns; /* since then, for want of room in the main thread's ring */
};

struct sampler *sampler_create(void)
{
    return calloc(1, sizeof(struct sampler));
}

static void drop(struct ring_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        perf_ring_unmap(&set->rings[i]);
    if (set->stacks.page)
        perf_ring_unmap(&set->stacks);
    free(set->rings);
    *set = (struct ring_set){0};
}

void sampler_drop_rings(struct sampler *sampler)
{
    drop(&sampler->current);
    drop(&sampler->offered);
    stack_queue_close(&sampler->queue);
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler_drop_rings(sampler);
    code_map_clear(&sampler->map);
    sample_counts_clear(&sampler->counts);
    free(sampler);
}

static size_t bytes_of(const struct ring_set *set)
{
    size_t bytes = set->stacks.page ? set->stacks.data_bytes + sizeof(struct segment_stacks) : 0;
    for (size_t i = 0; i < set->count; i++)
        bytes += (size_t)getpagesize() + set->rings[i].data_bytes;
    return bytes;
}

/* The mappings of a first offer count as present from the start. */
static void read_mappings(struct sampler *sampler, int segment_fd)
{
    const struct segment_sampling_head *head = &sampler->offered.head;
    struct segment_mapping mapping;
    for (size_t i = 0; i < min_u64(head->mapping_count, SAMPLING_MAPPINGS); i++)
        if (SEGMENT_READ(segment_fd, sampling.mappings[i], &mapping, 1))
            code_map_add(&sampler->map, &mapping, true, sampler->read_ns ? head->opened_ns : 0);
}

bool sampler_take(struct sampler *sampler, int segment_fd, const int *fds, size_t count,
                  uint64_t spare_bytes)
{
    struct ring_set *set = &sampler->offered;
    drop(set);
    set->rings = calloc(count, sizeof *set->rings);
    sampler->lacks_main_ring = !set->rings ||
                               !SEGMENT_READ(segment_fd, sampling.head, &set->head, 1) ||
                               !perf_ring_map(&set->rings[0], fds[0], SAMPLING_MAIN_RING_BYTES);
    if (sampler->lacks_main_ring)
        return false;
    set->count = 1;
    if (!set->head.opened_ns)
        set->head.opened_ns = clock_ns(CLOCK_MONOTONIC);
    const uint64_t others =
        spare_bytes / ((size_t)getpagesize() + sampling_ring_data_bytes(OTHER_RING_BYTES));
    const bool has_stacks = set->head.has_stacks && count > 1;
    for (size_t i = 1 + has_stacks; i < count && set->count <= others; i++)
        set->count += perf_ring_map(&set->rings[set->count], fds[i], OTHER_RING_BYTES);
    sampler->lacks_other_rings |= set->count + has_stacks < count;
    if (has_stacks &&
        bytes_of(set) + STACKS_RING_BYTES + sizeof(struct segment_stacks) <= spare_bytes &&
        stack_queue_open(&sampler->queue, segment_fd))
        perf_ring_map(&set->stacks, fds[1], STACKS_RING_BYTES);
    read_mappings(sampler, segment_fd);
    return true;
}

static void note_mapping(struct sampler *sampler, const struct perf_ring_record *record)
{
    struct mapping_record given;
    if (record->header.size <= sizeof given)
        return;
    memcpy(&given, record->bytes, sizeof given);
    if (given.process != sampler->current.head.process)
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
    code_map_add(&sampler->map, &mapping, knows_build_id, record->at_ns);
}

static bool is_in_window(const struct reading *reading, uint64_t at_ns)
{
    return at_ns >= reading->from_ns && at_ns <= reading->moment->until_ns &&
           !mpi_intervals_contain(&reading->intervals, 0, at_ns);
}

/* The main thread is also in the rings of the threads that inherit from it. */
static void count_sample(const struct reading *reading, const struct perf_ring_record *record,
                         bool in_main_ring)
{
    struct sampler *sampler = reading->sampler;
    struct sampling_record sample;
    memcpy(&sample, record->bytes, sizeof sample);
    const bool is_main = sample.thread == sampler->current.head.main_thread;
    if (is_main != in_main_ring || sample.process != sampler->current.head.process ||
        !is_in_window(reading, sample.at_ns))
        return;
    const bool is_known = sample.at_ns >= reading->intervals.known_from_ns;
    if (is_known && mpi_intervals_contain(&reading->intervals, sample.thread, sample.at_ns))
        ++*(is_main ? &sampler->main_in_mpi : &sampler->others_in_mpi);
    else if (!is_known || !sample_counts_add(
                              &sampler->counts,
                              code_map_find(&sampler->map, sample.address, sample.at_ns), is_main))
        sampler->lost_samples++;
}

static void count_loss(struct sampler *sampler, const struct perf_ring_record *record)
{
    struct loss_record loss;
    memcpy(&loss, record->bytes, sizeof loss);
    sampler->lost_samples = saturating_sum(sampler->lost_samples, loss.count);
}

static void read_mapping_records(struct sampler *sampler, const struct perf_ring *ring)
{
    struct perf_ring_record record;
    const uint64_t head = perf_ring_head(ring);
    for (uint64_t at = ring->tail; at != head && perf_ring_next(ring, &at, head, &record);)
        if (record.header.type == RECORD_MMAP2)
            note_mapping(sampler, &record);
}

static void read_samples(struct reading *reading, struct perf_ring *ring, bool is_main_ring)
{
    const uint64_t head = perf_ring_head(ring), now_ns = reading->moment->now_ns;
    uint64_t at = ring->tail, last_ns = reading->from_ns;
    for (struct perf_ring_record record; at != head && perf_ring_next(ring, &at, head, &record);) {
        const struct perf_event_header *header = &record.header;
        if (record.at_ns > now_ns) {
            at -= header->size;
            break;
        }
        last_ns = max_u64(last_ns, record.at_ns);
        if (header->type == PERF_RECORD_SAMPLE && header->size == sizeof(struct sampling_record))
            count_sample(reading, &record, is_main_ring);
        else if (header->type == PERF_RECORD_LOST && header->size >= sizeof(struct loss_record))
            count_loss(reading->sampler, &record);
    }
    if (is_main_ring && perf_ring_is_full(ring, head))
        reading->missed_ns = saturating_between(last_ns, reading->moment->until_ns);
    perf_ring_release(ring, at);
}

/* Only some calls are in the intervals. The hook knows the others by its own frame. */
static void read_stacks(const struct reading *reading, struct perf_ring *ring)
{
    const struct sampler_moment *moment = reading->moment;
    const uint64_t head = perf_ring_head(ring);
    uint64_t at = ring->tail;
    struct stacks_record stack;
    for (struct perf_ring_record record; at != head && perf_ring_next(ring, &at, head, &record);) {
        if (record.header.type != PERF_RECORD_SAMPLE || record.header.size != sizeof stack)
            continue;
        perf_ring_copy(ring, at - sizeof stack, &stack, sizeof stack);
        if (stack.at_ns > moment->now_ns) {
            at -= sizeof stack;
            break;
        }
        if (is_in_window(reading, stack.at_ns) && stack.at_ns >= reading->intervals.known_from_ns &&
            !mpi_intervals_contain(&reading->intervals, stack.thread, stack.at_ns))
            stack_queue_add(&reading->sampler->queue, moment->staging_fd, &reading->sampler->map,
                            &stack);
    }
    perf_ring_release(ring, at);
}

/* Of the window's growth since the last reading, the share that these rings saw. */
static void add_sampled_time(const struct reading *reading)
{
    struct sampler *sampler = reading->sampler;
    const struct sampler_moment *moment = reading->moment;
    const uint64_t since_ns = max_u64(sampler->read_ns, moment->from_ns);
    const uint64_t seen_from_ns = max_u64(max_u64(since_ns, sampler->current.head.opened_ns),
                                          reading->intervals.known_from_ns);
    const double unseen = saturating_share(
        since_ns, saturating_sum(seen_from_ns, reading->missed_ns), moment->until_ns);
    const uint64_t grown_ns = saturating_between(sampler->read_window_ns, moment->window_ns);
    sampler->sampled_ns += grown_ns - min_u64(saturating_scaled(grown_ns, unseen), grown_ns);
}

static void read_rings(struct sampler *sampler, const struct sampler_moment *moment,
                       uint64_t from_ns)
{
    struct reading reading = {sampler, moment, .from_ns = max_u64(from_ns, moment->from_ns)};
    struct ring_set *set = &sampler->current;
    if (mpi_intervals_read(&reading.intervals, &sampler->cursor, &moment->intervals,
                           moment->now_ns)) {
        for (size_t i = 0; i < set->count && !user_quota_is_exceeded(moment->quota); i++)
            read_mapping_records(sampler, &set->rings[i]);
        for (size_t i = 0; i < set->count && !user_quota_is_exceeded(moment->quota); i++)
            read_samples(&reading, &set->rings[i], i == 0);
        if (set->stacks.page && !user_quota_is_exceeded(moment->quota))
            read_stacks(&reading, &set->stacks);
        add_sampled_time(&reading);
        sampler->read_ns = moment->now_ns;
        sampler->read_window_ns = moment->window_ns;
    }
    free(reading.intervals.rows);
}

void sampler_read(struct sampler *sampler, const struct sampler_moment *moment)
{
    if (sampler->current.count)
        read_rings(sampler, moment, 0);
    if (!sampler->offered.count)
        return;
    drop(&sampler->current);
    sampler->current = sampler->offered;
    sampler->offered = (struct ring_set){0};
    read_rings(sampler, moment, sampler->read_ns);
}

size_t sampler_bytes(const struct sampler *sampler)
{
    return sizeof *sampler + sampler->map.bytes + sample_counts_bytes(&sampler->counts) +
           bytes_of(&sampler->current) + bytes_of(&sampler->offered);
}
