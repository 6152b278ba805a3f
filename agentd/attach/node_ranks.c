#include "agentd/attach/node_ranks.h"

#include "agentd/attach/user_ranks.h"
#include "agentd/base/event_loop.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    USER_RANKS = LIMIT_PART_RANKS / 2,
    /* A rank holds two descriptors, and one user gets half of them at most. */
    DESCRIPTORS_PER_USER_RANK = 4,
};

struct node_ranks {
    struct tenancy tenancy;
    struct event *emptied;
    struct tenant **tenants;
    size_t count;
};

static struct tenant_census count_all(const struct node_ranks *node_ranks)
{
    struct tenant_census all = {0};
    for (size_t i = 0; i < node_ranks->count; i++) {
        const struct tenant_census census = tenant_census(node_ranks->tenants[i]);
        all.parts += census.parts;
        all.live_parts += census.live_parts;
        all.live_ranks += census.live_ranks;
        all.has_unwritten_changes |= census.has_unwritten_changes;
    }
    return all;
}

static void on_advanced(void *context)
{
    const struct node_ranks *node_ranks = context;
    const struct tenant_census all = count_all(node_ranks);
    for (size_t i = 0; all.live_parts > 1 && i < node_ranks->count; i++)
        tenant_note_sharing(node_ranks->tenants[i]);
    if (all.parts == 0 && node_ranks->emptied)
        event_active(node_ranks->emptied, EV_TIMEOUT, 0);
}

struct node_ranks *node_ranks_create(struct event_base *base,
                                     const struct node_ranks_settings *settings, struct error *err)
{
    struct node_ranks *node_ranks = calloc(1, sizeof *node_ranks);
    if (node_ranks) {
        struct tenancy *tenancy = &node_ranks->tenancy;
        node_ranks->emptied = settings->emptied;
        tenancy->base = base;
        tenancy->services = (struct part_services){.node = settings->node,
                                                   .ports = ports_create(settings->sysfs, err),
                                                   .topology = topology_create(settings->sysfs),
                                                   .codec = codec_create(err),
                                                   .sink = settings->sink,
                                                   .loss_log = settings->loss_log};
        tenancy->user_rank_limit =
            min_u64(USER_RANKS, loop_descriptor_limit() / DESCRIPTORS_PER_USER_RANK);
        tenancy->on_advanced = on_advanced;
        tenancy->context = node_ranks;
        timebase_start(&tenancy->timebase);
        if (pen_open(&tenancy->pen) == 0 && tenancy->services.ports && tenancy->services.codec &&
            tenancy->services.topology)
            return node_ranks;
    }
    error_describe(err, "cannot prepare for ranks: %s", strerror(errno));
    node_ranks_destroy(node_ranks);
    return NULL;
}

void node_ranks_destroy(struct node_ranks *node_ranks)
{
    if (!node_ranks)
        return;
    for (size_t i = 0; i < node_ranks->count; i++)
        tenant_destroy(node_ranks->tenants[i]);
    free(node_ranks->tenants);
    pen_close(&node_ranks->tenancy.pen);
    users_clear(&node_ranks->tenancy.users);
    codec_destroy(node_ranks->tenancy.services.codec);
    ports_destroy(node_ranks->tenancy.services.ports);
    topology_destroy(node_ranks->tenancy.services.topology);
    free(node_ranks);
}

void node_ranks_set_policy(struct node_ranks *node_ranks, const struct caps_policy *policy)
{
    node_ranks->tenancy.policy = *policy;
}

void node_ranks_set_quota(struct node_ranks *node_ranks, struct quota quota)
{
    node_ranks->tenancy.quota = quota;
}

static void forget_those_who_left(struct node_ranks *node_ranks)
{
    size_t kept = 0;
    for (size_t i = 0; i < node_ranks->count; i++)
        if (tenant_has_left(node_ranks->tenants[i]))
            tenant_destroy(node_ranks->tenants[i]);
        else
            node_ranks->tenants[kept++] = node_ranks->tenants[i];
    node_ranks->count = kept;
}

static struct tenant *tenant_of(struct node_ranks *node_ranks, uid_t uid, struct error *err)
{
    for (size_t i = 0; i < node_ranks->count; i++)
        if (tenant_uid(node_ranks->tenants[i]) == uid)
            return node_ranks->tenants[i];
    forget_those_who_left(node_ranks);
    struct tenant **tenants =
        reallocarray(node_ranks->tenants, node_ranks->count + 1, sizeof(void *));
    if (!tenants) {
        error_describe(err, "out of memory");
        return NULL;
    }
    node_ranks->tenants = tenants;
    struct tenant *tenant = tenant_create(&node_ranks->tenancy, uid, err);
    if (tenant)
        tenants[node_ranks->count++] = tenant;
    return tenant;
}

void node_ranks_restore(struct node_ranks *node_ranks, struct deposit *deposit)
{
    struct error err;
    struct tenant *tenant = tenant_of(node_ranks, deposit->peer.uid, &err);
    if (!tenant) {
        close(deposit->segment_fd);
        if (deposit->pidfd >= 0)
            close(deposit->pidfd);
    }
    if (!tenant || tenant_consider(tenant, deposit, &err) != 0)
        loss_log_refuse_rank(node_ranks->tenancy.services.loss_log, deposit->peer.uid, err.text);
    depot_drop(&deposit->ticket); /* unless a rank has taken it over */
}

void node_ranks_offer(struct node_ranks *node_ranks, const struct ucred *peer, int segment_fd,
                      int pidfd)
{
    node_ranks_restore(node_ranks,
                       &(struct deposit){.peer = *peer, .segment_fd = segment_fd, .pidfd = pidfd});
}

void node_ranks_offer_samplers(struct node_ranks *node_ranks, uid_t uid, uint64_t inode,
                               const int *fds, size_t count)
{
    struct error err;
    struct tenant *tenant = tenant_of(node_ranks, uid, &err);
    if (tenant)
        tenant_take_samplers(tenant, inode, fds, count);
}

void node_ranks_note_empty_connection(struct node_ranks *node_ranks, uid_t uid)
{
    struct error err;
    struct tenant *tenant = tenant_of(node_ranks, uid, &err);
    if (tenant && tenant_admit_empty_connection(tenant, &err) != 0)
        loss_log_refuse_rank(node_ranks->tenancy.services.loss_log, uid, err.text);
}

void node_ranks_settle(struct node_ranks *node_ranks, enum part_urgency urgency)
{
    for (size_t i = node_ranks->count; i-- > 0;)
        tenant_settle(node_ranks->tenants[i], urgency);
    on_advanced(node_ranks);
}

struct node_ranks_census node_ranks_census(const struct node_ranks *node_ranks)
{
    const struct tenant_census all = count_all(node_ranks);
    return (struct node_ranks_census){all.live_ranks, node_ranks->tenancy.ranks_seen,
                                      all.has_unwritten_changes};
}
