#include "node.h"

#include "agentd/record/tables.h"
#include "proto/function.h"
#include "proto/segment_trace.h"
#include "scratch.h"

#include <criterion/criterion.h>
#include <sys/mman.h>
#include <unistd.h>

struct node node;

static int node_keep(void *context, const struct frame *frame)
{
    (void)context;
    cr_assert_lt(node.record_count, NODE_RECORDS);
    struct frame *copy = &node.records[node.record_count++];
    *copy = *frame;
    copy->bytes = memcpy(malloc(frame->size), frame->bytes, frame->size);
    if (frame->header.kind != FRAME_TRACE)
        node_record(node.record_count - 1);
    return 0;
}

static uint64_t node_largest_bytes(void *context)
{
    (void)context;
    return node.largest_bytes ? node.largest_bytes : UINT64_MAX;
}

void node_restart(void)
{
    static char sysfs[256];
    struct error err;
    snprintf(sysfs, sizeof sysfs, "%s", scratch_path(""));
    node_ranks_destroy(node.node_ranks);
    const struct node_ranks_settings settings = {
        "node1",        sysfs, {.keep = node_keep, .largest_bytes = node_largest_bytes},
        &node.loss_log, NULL,  NULL};
    node.node_ranks = node_ranks_create(node.base, &settings, &err);
    cr_assert(node.node_ranks);
}

void node_start(void)
{
    struct error err;
    scratch_create();
    node.base = event_base_new();
    node.codec = codec_create(&err);
    cr_assert(node.codec);
    node_restart();
}

void node_stop(void)
{
    node_ranks_destroy(node.node_ranks);
    codec_destroy(node.codec);
    event_base_free(node.base);
    for (size_t i = 0; i < node.record_count; i++)
        free((void *)node.records[i].bytes);
    scratch_remove();
}

struct forged forge(uint32_t rank, uint32_t world_size, uint64_t age_ns)
{
    const int fd = memfd_create("forged", MFD_ALLOW_SEALING);
    const size_t bytes = segment_ring_offset(SEGMENT_RINGS);
    cr_assert(fd >= 0 && ftruncate(fd, (off_t)bytes) == 0 &&
              fcntl(fd, F_ADD_SEALS, SEGMENT_SEALS) == 0);
    struct segment *segment = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    cr_assert_neq(segment, MAP_FAILED);
    const uint64_t init_end = clock_ns(CLOCK_MONOTONIC) - age_ns;
    segment->magic = SEGMENT_MAGIC;
    segment->version = SEGMENT_VERSION;
    segment->identity = (struct segment_identity){.instance = init_end,
                                                  .process_start_ticks = init_end - NS_PER_MS,
                                                  .init_end_ticks = init_end,
                                                  .ticks_source = TICKS_MONOTONIC,
                                                  .world_rank = rank,
                                                  .world_size = world_size,
                                                  .job = "1"};
    segment->live.threads_used = 1;
    segment->live.status[0] = segment->live.status[1] =
        (struct segment_status){.phase = SEGMENT_RUNNING, .window = {init_end, TICKS_NEVER}};
    return (struct forged){fd, segment};
}

void forge_call(struct forged rank, uint32_t thread, struct segment_call_row row)
{
    struct segment_thread *block = &rank.segment->threads[thread];
    block->calls[block->activity.call_rows_used++] = row;
    struct segment_totals *totals = &block->activity.totals;
    const enum function_class class = function_class(row.function);
    totals->calls += class == CLASS_LIFECYCLE ? 0 : row.calls;
    totals->ticks += class == CLASS_LIFECYCLE ? 0 : row.ticks;
    totals->sent_bytes += class == CLASS_FILE ? 0 : row.sent_bytes;
    totals->received_bytes += class == CLASS_FILE ? 0 : row.received_bytes;
    if (rank.segment->live.threads_used <= thread)
        rank.segment->live.threads_used = thread + 1;
}

void forge_finalize(struct forged rank, uint64_t window_ticks)
{
    struct segment_live *live = &rank.segment->live;
    struct segment_status *status = &live->status[1];
    *status = live->status[0];
    status->phase = SEGMENT_FINALIZED;
    status->finalize_end_ticks = status->window.until_ticks =
        status->window.from_ticks + window_ticks;
    live->generation = 1;
}

static struct {
    struct node_timebase timebase;
    struct caps_policy policy;
    struct quota_limits limits;
    struct user_quota quota;
    int staging_fd;
    struct part_services services;
    struct cpu_topology topology;
    struct event *wake;
} lone;

struct part *node_part_start(struct forged forged)
{
    struct error err;
    struct identity identity;
    timebase_start(&lone.timebase);
    lone.services = (struct part_services){"node1",
                                           ports_create(scratch_path(""), &err),
                                           codec_create(&err),
                                           {.keep = node_keep},
                                           &node.loss_log,
                                           &lone.topology};
    lone.topology.sysfs = "/sys";
    lone.wake = evtimer_new(node.base, NULL, NULL);
    lone.quota = (struct user_quota){.limits = &lone.limits};
    cr_assert_eq(identity_read(&identity, forged.fd, NODE_UID, &err), 0);
    lone.staging_fd = control_block_open_staging();
    cr_assert_geq(lone.staging_fd, 0);
    const struct rank_services services = {&lone.timebase, &lone.policy, lone.staging_fd,
                                           &lone.quota,    NULL,         tables_read};
    struct rank *rank = rank_create(&identity, forged.fd,
                                    process_create(getpid(), -1, lone.wake, &err), &services, &err);
    struct part *part = part_create(&lone.services, "user", &err);
    cr_assert(rank && part && part_add(part, rank, clock_ns(CLOCK_MONOTONIC), &err) == 0);
    return part;
}

void node_part_stop(struct part *part)
{
    part_destroy(part);
    event_free(lone.wake);
    codec_destroy(lone.services.codec);
    ports_destroy(lone.services.ports);
}

void node_offer(int segment_fd)
{
    node_ranks_offer(node.node_ranks, &(struct ucred){getpid(), NODE_UID, 0}, dup(segment_fd), -1);
}

size_t node_count(enum frame_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < node.record_count; i++)
        count += node.records[i].header.kind == kind;
    return count;
}

const Wire__Record *node_record(size_t index)
{
    struct error err;
    cr_assert_lt(index, node.record_count);
    const Wire__Record *record = codec_decode_record(node.codec, &node.records[index], &err);
    cr_assert(record, "%s", err.text);
    return record;
}

const Wire__Record *node_await(enum frame_kind kind, size_t count)
{
    while (node_count(kind) < count)
        cr_assert_eq(event_base_loop(node.base, EVLOOP_ONCE), 0);
    size_t index = node.record_count - 1;
    while (node.records[index].header.kind != kind)
        index--;
    return node_record(index);
}

const Wire__Record *node_detail_now(void)
{
    const size_t before = node_count(FRAME_DETAIL);
    node_ranks_settle(node.node_ranks, PART_DETAIL_NOW);
    cr_assert_gt(node_count(FRAME_DETAIL), before);
    return node_await(FRAME_DETAIL, 1);
}
