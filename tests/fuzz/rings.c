/* rings.c - a rank's samplers and the logs that go with them, as its owner could forge them.
 * Files in memory stand in for the kernel's rings. */
#include "agentd/hotspots/sampler.h"
#include "tests/fuzz/support/input.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RINGS = 3, PROCESS = 100, CODE = 0x400000, STEP_NS = 1000000, RECORD_MMAP2 = 10 };

struct rank_stand_in {
    int segment_fd;
    int rings[RINGS];
    uint64_t heads[RINGS];
    uint64_t logged[2];
    uint64_t now_ns;
    struct sampler *sampler;
};

static int file_of(size_t bytes)
{
    const int fd = memfd_create("fuzz", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && ftruncate(fd, (off_t)bytes) == 0, "no file in memory");
    return fd;
}

static void put(int fd, size_t offset, const void *bytes, size_t size)
{
    REQUIRE(pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size, "a write failed");
}

static void append(struct rank_stand_in *rank, size_t ring, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++, rank->heads[ring] += sizeof *words)
        put(rank->rings[ring], (size_t)getpagesize() + rank->heads[ring] % SAMPLING_MAIN_RING_BYTES,
            &words[i], sizeof *words);
    put(rank->rings[ring], offsetof(struct perf_event_mmap_page, data_head), &rank->heads[ring],
        sizeof *rank->heads);
}

static uint64_t header_of(uint64_t type, uint64_t misc, uint64_t size)
{
    return type | (misc & UINT16_MAX) << 32 | size << 48;
}

static void add_samples(struct rank_stand_in *rank, struct input *input)
{
    const size_t ring = input_below(input, RINGS);
    uint64_t words[] = {header_of(PERF_RECORD_SAMPLE, 0, sizeof(struct sampling_record)), 0,
                        PROCESS | (uint64_t)(PROCESS + input_below(input, 2)) << 32, 0};
    words[1] = input_number(input, CODE);
    words[3] = input_number(input, rank->now_ns);
    for (size_t left = 1 + input_below(input, 200); left > 0; left--, words[1] += 24)
        append(rank, ring, words, COUNT_OF(words));
}

static void add_mapping(struct rank_stand_in *rank, struct input *input)
{
    uint64_t words[12] = {0, PROCESS};
    const uint64_t misc = input_number(input, 1 << 14);
    words[0] = header_of(RECORD_MMAP2, misc, input_number(input, sizeof words));
    words[2] = input_number(input, CODE);
    words[3] = input_number(input, CODE);
    words[5] = input_number(input, 20);
    words[9] = input_number(input, '/');
    words[11] = input_number(input, rank->now_ns);
    append(rank, input_below(input, RINGS), words, COUNT_OF(words));
}

static void add_word(struct rank_stand_in *rank, struct input *input)
{
    const uint64_t word = input_number(input, header_of(PERF_RECORD_LOST, 0, 24));
    append(rank, input_below(input, RINGS), &word, 1);
}

static void move_head(struct rank_stand_in *rank, struct input *input)
{
    const size_t ring = input_below(input, RINGS);
    rank->heads[ring] = input_number(input, rank->heads[ring] + SAMPLING_MAIN_RING_BYTES);
    append(rank, ring, NULL, 0);
}

static void add_span(struct rank_stand_in *rank, struct input *input)
{
    const size_t is_pause = input_below(input, 2), log = is_pause * SAMPLING_PAUSE_LOG;
    struct segment_span span = {.thread = is_pause ? 0 : PROCESS};
    span.from_ns = input_number(input, rank->now_ns - STEP_NS);
    span.until_ns = input_number(input, rank->now_ns);
    put(rank->segment_fd,
        offsetof(struct segment, sampling.logs) +
            (log * SAMPLING_LOG_ROWS + rank->logged[is_pause] % SAMPLING_LOG_ROWS) * sizeof span,
        &span, sizeof span);
    rank->logged[is_pause] = input_number(input, rank->logged[is_pause] + 1);
    const struct segment_log_head head = {rank->logged[is_pause], span.thread};
    put(rank->segment_fd, offsetof(struct segment, sampling.log_heads) + log * sizeof head, &head,
        sizeof head);
}

static void scribble(struct rank_stand_in *rank, struct input *input)
{
    const size_t at = input_below(input, offsetof(struct segment_sampling, mappings[2]));
    const struct input piece = input_piece(input);
    put(rank->segment_fd, offsetof(struct segment, sampling) + at, piece.bytes, piece.size);
}

static void offer(struct rank_stand_in *rank, struct input *input)
{
    REQUIRE(sampler_take(rank->sampler, rank->segment_fd, rank->rings,
                         RINGS - input_below(input, RINGS), UINT64_MAX),
            "sound rings were refused");
}

static uint64_t as_it_is(const void *context, uint64_t ticks)
{
    (void)context;
    return ticks;
}

static void take_reading(struct rank_stand_in *rank, struct input *input)
{
    static const struct quota_limits unlimited;
    struct user_quota quota = {.limits = &unlimited};
    rank->now_ns += STEP_NS;
    const struct sampler_moment moment = {
        .intervals = {rank->segment_fd, as_it_is, NULL,
                      input_below(input, 8) == 1 ? 0 : UINT64_MAX},
        .quota = &quota,
        .now_ns = rank->now_ns,
        .until_ns = rank->now_ns,
        .window_ns = rank->now_ns};
    sampler_read(rank->sampler, &moment);
    REQUIRE(rank->sampler->sampled_ns <= rank->now_ns, "more is sampled than the window has");
}

static uint64_t sum_of(const struct sampler *sampler, size_t most)
{
    size_t count;
    uint64_t sum = 0;
    struct sample_count *rows = sample_counts_largest(&sampler->counts, most, &count);
    REQUIRE(rows && count <= most + sampler->map.module_count + 1, "%zu rows", count);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(rows[i].place.module <= sampler->map.module_count, "a module is missing");
        sum += rows[i].main + rows[i].others;
    }
    free(rows);
    return sum;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const steps[])(struct rank_stand_in *, struct input *) = {
        take_reading, add_samples, add_mapping, add_word, move_head, add_span, scribble, offer};
    struct input input = {data, size}, none = {0};
    struct rank_stand_in rank = {.segment_fd = file_of(sizeof(struct segment)),
                                 .now_ns = STEP_NS,
                                 .sampler = sampler_create()};
    for (size_t i = 0; i < RINGS; i++)
        rank.rings[i] = file_of((size_t)getpagesize() + SAMPLING_MAIN_RING_BYTES);
    const struct segment_sampling_head head = {0, PROCESS, PROCESS, 1};
    const struct segment_mapping program = {.start = CODE, .bytes = CODE, .path = "/program"};
    put(rank.segment_fd, offsetof(struct segment, sampling.head), &head, sizeof head);
    put(rank.segment_fd, offsetof(struct segment, sampling.mappings), &program, sizeof program);
    offer(&rank, &none);
    while (input.size > 0)
        steps[input_below(&input, COUNT_OF(steps))](&rank, &input);
    take_reading(&rank, &none);
    REQUIRE(sum_of(rank.sampler, 3) == sum_of(rank.sampler, UINT16_MAX), "cutting lost samples");
    sampler_destroy(rank.sampler);
    for (size_t i = 0; i < RINGS; i++)
        close(rank.rings[i]);
    close(rank.segment_fd);
    return 0;
}
