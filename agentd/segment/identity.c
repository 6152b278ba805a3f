#include "agentd/segment/identity.h"

#include "agentd/segment/read.h"
#include "proto/limits.h"
#include "proto/segment_trace.h"
#include "proto/ticks.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

struct segment_start {
    uint64_t magic;
    uint32_t version;
};

/* The seals come first: asking anything else of a file on a user's own file system could block. */
static int check_file(int fd, ino_t *inode, struct error *err)
{
    const int seals = fcntl(fd, F_GET_SEALS);
    struct statfs filesystem;
    struct stat file;
    if (seals < 0 || (seals & SEGMENT_SEALS) != SEGMENT_SEALS || fstatfs(fd, &filesystem) != 0 ||
        filesystem.f_type != TMPFS_MAGIC || fstat(fd, &file) != 0)
        return error_set(err, "its segment is not a sealed memfd");
    struct segment_start start;
    if (!SEGMENT_READ(fd, magic, &start, 1) || start.magic != SEGMENT_MAGIC)
        return error_set(err, "its memfd is not a segment");
    if (start.version != SEGMENT_VERSION)
        return error_set(err,
                         "its hook writes segments of version %u, and this agent reads version %d; "
                         "use the libmpiwatch.so that came with this agent",
                         start.version, SEGMENT_VERSION);
    if (file.st_size != sizeof(struct segment) &&
        (uint64_t)file.st_size != segment_ring_offset(SEGMENT_RINGS))
        return error_set(err, "its segment has %jd bytes, not %zu", (intmax_t)file.st_size,
                         sizeof(struct segment));
    *inode = file.st_ino;
    return 0;
}

static int check_claims(const struct segment_identity *claimed, struct error *err)
{
    if (claimed->world_size > LIMIT_WORLD_SIZE)
        return error_set(err, "its run has %u ranks; the limit is %d", claimed->world_size,
                         LIMIT_WORLD_SIZE);
    if (claimed->world_rank >= claimed->world_size)
        return error_set(err, "it claims to be rank %u of %u", claimed->world_rank,
                         claimed->world_size);
    if (claimed->ranks_chosen > claimed->world_size)
        return error_set(err, "it claims that %u of %u ranks are chosen", claimed->ranks_chosen,
                         claimed->world_size);
    if (!*claimed->job)
        return error_set(err, "it names no job");
    if (claimed->ticks_source != TICKS_CPU && claimed->ticks_source != TICKS_MONOTONIC)
        return error_set(err, "it counts time by the unknown clock %u", claimed->ticks_source);
    return 0;
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')
#define TERMINATE_BATCH_TEXT(name) TERMINATE(claimed->batch.name);

int identity_read(struct identity *identity, int segment_fd, uid_t uid, struct error *err)
{
    struct segment_identity *claimed = &identity->claimed;
    identity->uid = uid;
    if (check_file(segment_fd, &identity->inode, err) != 0)
        return -1;
    if (!SEGMENT_READ(segment_fd, identity, claimed, 1))
        return error_set(err, "its segment cannot be read");
    TERMINATE(claimed->job);
    BATCH_TEXTS(TERMINATE_BATCH_TEXT)
    TERMINATE(claimed->name);
    TERMINATE(claimed->label);
    TERMINATE(claimed->rank_list);
    TERMINATE(claimed->executable);
    TERMINATE(claimed->library);
    TERMINATE(claimed->ignored_settings);
    TERMINATE(claimed->network_settings);
    if (claimed->trace > SEGMENT_TRACE_LAST)
        claimed->trace = SEGMENT_TRACE_NONE;
    identity->ranks_expected = claimed->ranks_chosen ? claimed->ranks_chosen : claimed->world_size;
    return check_claims(claimed, err);
}

bool identity_same_launch(const struct identity *a, const struct identity *b)
{
    return a->uid == b->uid && a->claimed.launch == b->claimed.launch &&
           a->claimed.restart == b->claimed.restart &&
           a->claimed.world_size == b->claimed.world_size &&
           strcmp(a->claimed.job, b->claimed.job) == 0;
}

bool identity_same_program(const struct identity *a, const struct identity *b)
{
    return a->claimed.appnum == b->claimed.appnum &&
           strcmp(a->claimed.name, b->claimed.name) == 0 &&
           strcmp(a->claimed.executable, b->claimed.executable) == 0;
}
