#include "tests/fuzz/support/node.h"

#include "proto/segment_trace.h"
#include "proto/trace.h"
#include "tests/fuzz/support/samples.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int keep(void *context, const struct frame *frame)
{
    struct node *node = context;
    struct error err;
    if (frame->header.kind == FRAME_TRACE) {
        struct trace_block block = {0};
        REQUIRE(frame->header.final ||
                    trace_block_decode(samples_get()->codec, frame, &block, &err) == 0,
                "%s", err.text);
        free(block.events);
        return 0;
    }
    REQUIRE(codec_decode_record(samples_get()->codec, frame, &err), "%s", err.text);
    node->records++;
    return 0;
}

void node_start(struct node *node)
{
    struct error err;
    *node = (struct node){.base = event_base_new()};
    const struct node_ranks_settings settings = {.node = "node1",
                                                 .sysfs = fuzz_scratch(),
                                                 .sink = {.keep = keep, .context = node},
                                                 .loss_log = &node->loss_log};
    node->node_ranks = node_ranks_create(node->base, &settings, &err);
    REQUIRE(node->node_ranks, "%s", err.text);
}

void node_stop(struct node *node)
{
    REQUIRE(node->loss_log.lost_records == 0, "%s", node->loss_log.latest.text);
    node_ranks_destroy(node->node_ranks);
    event_base_free(node->base);
}

struct forged node_forge(uint32_t rank, uint32_t world_size, bool sealed)
{
    const int fd = memfd_create("forged", MFD_ALLOW_SEALING);
    REQUIRE(fd >= 0 && ftruncate(fd, (off_t)segment_ring_offset(SEGMENT_RINGS)) == 0 &&
                fcntl(fd, F_ADD_SEALS, sealed ? SEGMENT_SEALS : 0) == 0,
            "cannot make a segment");
    struct segment *segment =
        mmap(NULL, segment_ring_offset(SEGMENT_RINGS), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(segment != MAP_FAILED, "cannot map a segment");
    const uint64_t now = clock_ns(CLOCK_MONOTONIC);
    segment->magic = SEGMENT_MAGIC;
    segment->version = SEGMENT_VERSION;
    segment->identity = (struct segment_identity){.instance = rank + 1,
                                                  .process_start_ticks = now - NS_PER_MS,
                                                  .init_end_ticks = now,
                                                  .ticks_source = TICKS_MONOTONIC,
                                                  .world_rank = rank,
                                                  .world_size = world_size,
                                                  .job = "1"};
    segment->live.threads_used = 1;
    segment->live.status[0] =
        (struct segment_status){.phase = SEGMENT_RUNNING, .window = {now, TICKS_NEVER, 0}};
    return (struct forged){fd, segment};
}

void node_discard(struct forged forged)
{
    munmap(forged.segment, segment_ring_offset(SEGMENT_RINGS));
    close(forged.fd);
}

int node_dead_pidfd(void)
{
    static int pidfd;
    if (!pidfd) {
        const pid_t child = fork();
        if (child == 0)
            _exit(0);
        pidfd = (int)syscall(SYS_pidfd_open, child, 0);
        waitpid(child, NULL, 0);
    }
    return dup(pidfd);
}
