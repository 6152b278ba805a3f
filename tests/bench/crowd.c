/* crowd SOCKET RANKS - stand-ins for a node's busy ranks, until this process is ended.
 * Each is a process with a real segment. Ten times a second it adds noise to all of its rows, and
 * it is in a call for half of the time. */
#include "proto/function.h"
#include "proto/offer.h"
#include "proto/segment.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SITES = 100, FUNCTIONS = 20, PEERS = 30, MODULES = 3, COMMUNICATORS = 4 };
enum { ROWS = SITES * 3 / 2 }; /* half of the sites have two sizes */
enum { STEP_US = 100 * 1000, MOST_RANKS = 1024 };

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    perror(what);
    exit(2);
}

static void lay_out(struct segment *segment, uint32_t rank, uint32_t ranks)
{
    struct segment_labels *labels = &segment->labels;
    for (uint32_t i = 0; i < MODULES; i++)
        snprintf(labels->modules[i].path, sizeof labels->modules[i].path, "/opt/app/lib%u.so", i);
    for (uint32_t i = 0; i < COMMUNICATORS; i++)
        labels->communicators[i] = (struct segment_communicator){i + 1, ranks, "solver"};
    labels->used = (struct segment_labels_used){MODULES, COMMUNICATORS};
    struct segment_thread *block = segment->threads;
    for (uint32_t i = 0; i < ROWS; i++) {
        const uint32_t site = i % SITES;
        block->calls[i].function = FUNCTION_File_write + 1 + site % FUNCTIONS;
        block->keys[i] =
            (struct segment_call_key){.site = {.offset = 4096 + 977 * site,
                                               .module = (uint16_t)(1 + site % MODULES),
                                               .function = (uint16_t)block->calls[i].function},
                                      .communicator = (uint16_t)(1 + site % COMMUNICATORS),
                                      .size = (uint8_t)(4 + 3 * (i / FUNCTIONS % 3))};
    }
    for (uint32_t i = 0; i < PEERS; i++)
        block->peers[i].peer = (rank + 1 + 3 * i) % ranks;
    block->activity.call_rows_used = ROWS;
    block->activity.peer_rows_used = PEERS;
}

/* As many as there is room for, of both kinds. */
static void lay_out_instants(struct segment *segment, uint32_t ranks)
{
    struct segment_instants *table = &segment->instants;
    const struct instant_room room = instant_room_of(ranks);
    const uint32_t peers = room.entries / room.instants;
    for (uint32_t i = 0; i < room.instants; i++)
        table->rows[i] = (struct segment_instant){.id = i,
                                                  .at_ticks = segment->identity.init_end_ticks,
                                                  .after = (uint32_t)random() % 100000,
                                                  .peers = (uint8_t)peers};
    for (uint32_t i = 0; i < room.instants * peers; i++)
        table->entries[i].peer = (struct segment_instant_peer){
            (uint8_t)random(), (uint8_t)random(), segment->threads->peers[i % peers].peer, 0};
    table->head.rows_used = room.instants;
    table->head.entries_used = room.instants * peers;
}

static void offer(const char *path, int segment_fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    struct offer body = {OFFER_MAGIC, OFFER_SEGMENT};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof segment_fd)] = {0};
    const struct msghdr message = {.msg_iov = &(struct iovec){&body, sizeof body},
                                   .msg_iovlen = 1,
                                   .msg_control = control,
                                   .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof segment_fd);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &segment_fd, sizeof segment_fd);
    const int link = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    require(link >= 0 && connect(link, (struct sockaddr *)&address, sizeof address) == 0 &&
                sendmsg(link, &message, 0) == sizeof body,
            path);
    close(link);
}

static struct segment *join(const char *path, uint32_t rank, uint32_t ranks)
{
    const int fd = memfd_create("crowd", MFD_ALLOW_SEALING);
    require(fd >= 0 && ftruncate(fd, sizeof(struct segment)) == 0 &&
                fcntl(fd, F_ADD_SEALS, SEGMENT_SEALS) == 0,
            "memfd");
    struct segment *segment =
        mmap(NULL, sizeof *segment, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(segment != MAP_FAILED, "mmap");
    const uint64_t now = ticks_read(TICKS_MONOTONIC);
    segment->magic = SEGMENT_MAGIC;
    segment->version = SEGMENT_VERSION;
    segment->identity = (struct segment_identity){.instance = now,
                                                  .process_start_ticks = now,
                                                  .init_end_ticks = now,
                                                  .ticks_source = TICKS_MONOTONIC,
                                                  .world_rank = rank,
                                                  .world_size = ranks,
                                                  .job = "crowd",
                                                  .executable = "/opt/app/app"};
    segment->live.threads_used = 1;
    segment->live.status[0] = segment->live.status[1] =
        (struct segment_status){.phase = SEGMENT_RUNNING, .window = {now, TICKS_NEVER}};
    lay_out(segment, rank, ranks);
    lay_out_instants(segment, ranks);
    offer(path, fd);
    return segment;
}

static void count(struct segment_thread *block)
{
    struct segment_activity *activity = &block->activity;
    activity->call_start_ticks = 0;
    for (size_t i = 0; i < ROWS; i++) {
        const uint64_t calls = (uint64_t)random() % 100, ticks = (uint64_t)random() % 100000;
        const uint64_t bytes = calls << (block->keys[i].size - 2);
        block->calls[i].calls += calls;
        block->calls[i].ticks += ticks;
        block->calls[i].sent_bytes += bytes;
        activity->totals.calls += calls;
        activity->totals.ticks += ticks;
        activity->totals.sent_bytes += bytes;
    }
    for (size_t i = 0; i < PEERS; i++) {
        block->peers[i].messages += (uint64_t)random() % 100;
        block->peers[i].bytes += (uint64_t)random() % 100000;
    }
    activity->call_site = block->keys[random() % ROWS].site;
    activity->call_party = (union segment_party){.communicator = 1,
                                                 .awaited = SEGMENT_AWAITS_SOURCE,
                                                 .peer = block->peers[random() % PEERS].peer};
    activity->call_start_ticks = random() % 2 ? ticks_read(TICKS_MONOTONIC) : 0;
}

int main(int argc, char **argv)
{
    const uint32_t ranks = argc == 3 ? (uint32_t)strtoul(argv[2], NULL, 10) : 0;
    require(ranks > 0 && ranks <= MOST_RANKS, "usage: crowd SOCKET RANKS");
    const pid_t parent = getpid();
    for (uint32_t rank = 0; rank < ranks; rank++) {
        const pid_t child = fork();
        require(child >= 0, "fork");
        if (child > 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        srandom(rank + 1);
        for (struct segment *segment = join(argv[1], rank, ranks); getppid() == parent;
             usleep(STEP_US))
            count(segment->threads);
        return 0;
    }
    pause();
}
