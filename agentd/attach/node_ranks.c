#include "agentd/attach/node_ranks.h"

#include "agentd/base/event_loop.h"
#include "common/array.h"
#include "common/saturating.h"
#include "proto/limits.h"
#include "proto/trace_order.h"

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
    struct user_services shared;
    struct cpu_topology topology;
    struct event *emptied;
    struct user_ranks **users;
    size_t count;
};

struct rank_census node_ranks_census(const struct node_ranks *node_ranks)
{
    struct rank_census all = {.ranks_seen = node_ranks->shared.ranks_seen};
    for (size_t i = 0; i < node_ranks->count; i++) {
        const struct rank_census census = user_ranks_census(node_ranks->users[i]);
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
    const struct rank_census all = node_ranks_census(node_ranks);
    for (size_t i = 0; all.live_parts > 1 && i < node_ranks->count; i++)
        user_ranks_note_sharing(node_ranks->users[i]);
    if (all.parts == 0 && node_ranks->emptied)
        event_active(node_ranks->emptied, EV_TIMEOUT, 0);
}

struct node_ranks *node_ranks_create(struct event_base *base,
                                     const struct node_ranks_settings *settings, struct error *err)
{
    struct node_ranks *node_ranks = calloc(1, sizeof *node_ranks);
    if (node_ranks) {
        struct user_services *shared = &node_ranks->shared;
        node_ranks->emptied = settings->emptied;
        node_ranks->topology.sysfs = settings->sysfs;
        shared->base = base;
        shared->witness = settings->witness;
        shared->services = (struct part_services){.node = settings->node,
                                                  .ports = ports_create(settings->sysfs, err),
                                                  .topology = &node_ranks->topology,
                                                  .codec = codec_create(err),
                                                  .sink = settings->sink,
                                                  .loss_log = settings->loss_log};
        shared->user_rank_limit =
            min_u64(USER_RANKS, event_loop_descriptor_limit() / DESCRIPTORS_PER_USER_RANK);
        shared->on_advanced = on_advanced;
        shared->context = node_ranks;
        timebase_start(&shared->timebase);
        shared->staging_fd = control_block_open_staging();
        if (shared->staging_fd >= 0 && shared->services.ports && shared->services.codec)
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
        user_ranks_destroy(node_ranks->users[i]);
    free(node_ranks->users);
    if (node_ranks->shared.staging_fd >= 0)
        close(node_ranks->shared.staging_fd);
    user_names_clear(&node_ranks->shared.names);
    codec_destroy(node_ranks->shared.services.codec);
    ports_destroy(node_ranks->shared.services.ports);
    free(node_ranks);
}

void node_ranks_set_policy(struct node_ranks *node_ranks, const struct caps_policy *policy)
{
    node_ranks->shared.policy = *policy;
}

void node_ranks_set_limits(struct node_ranks *node_ranks, struct quota_limits limits)
{
    node_ranks->shared.limits = limits;
}

static void forget_idle_users(struct node_ranks *node_ranks)
{
    size_t kept = 0;
    for (size_t i = 0; i < node_ranks->count; i++)
        if (user_ranks_is_idle(node_ranks->users[i]))
            user_ranks_destroy(node_ranks->users[i]);
        else
            node_ranks->users[kept++] = node_ranks->users[i];
    node_ranks->count = kept;
}

static struct user_ranks *ranks_of_user(struct node_ranks *node_ranks, uid_t uid, struct error *err)
{
    for (size_t i = 0; i < node_ranks->count; i++)
        if (user_ranks_uid(node_ranks->users[i]) == uid)
            return node_ranks->users[i];
    forget_idle_users(node_ranks);
    if (!ARRAY_RESERVE(node_ranks->users, node_ranks->count, 1)) {
        error_describe(err, "out of memory");
        return NULL;
    }
    struct user_ranks *user = user_ranks_create(&node_ranks->shared, uid, err);
    if (user)
        node_ranks->users[node_ranks->count++] = user;
    return user;
}

void node_ranks_restore(struct node_ranks *node_ranks, struct rank_fds *fds)
{
    struct error err;
    struct user_ranks *user = ranks_of_user(node_ranks, fds->peer.uid, &err);
    if (!user)
        rank_fds_close(fds);
    if (!user || user_ranks_offer(user, fds, &err) != 0)
        loss_log_refuse_rank(node_ranks->shared.services.loss_log, fds->peer.uid, err.text);
    fd_store_remove(&fds->stored_as); /* unless a rank has taken it over */
}

void node_ranks_offer(struct node_ranks *node_ranks, const struct ucred *peer, int segment_fd,
                      int pidfd)
{
    node_ranks_restore(node_ranks,
                       &(struct rank_fds){.peer = *peer, .segment_fd = segment_fd, .pidfd = pidfd});
}

void node_ranks_offer_samplers(struct node_ranks *node_ranks, uid_t uid, uint64_t inode,
                               const int *fds, size_t count)
{
    struct error err;
    struct user_ranks *user = ranks_of_user(node_ranks, uid, &err);
    if (user)
        user_ranks_take_samplers(user, inode, fds, count);
}

void node_ranks_note_empty_connection(struct node_ranks *node_ranks, uid_t uid)
{
    struct error err;
    struct user_ranks *user = ranks_of_user(node_ranks, uid, &err);
    if (user && user_ranks_admit_empty_connection(user, &err) != 0)
        loss_log_refuse_rank(node_ranks->shared.services.loss_log, uid, err.text);
}

void node_ranks_settle(struct node_ranks *node_ranks, enum part_urgency urgency)
{
    for (size_t i = node_ranks->count; i-- > 0;)
        user_ranks_settle(node_ranks->users[i], urgency);
    on_advanced(node_ranks);
}

/* A node whose wall clock is wrong opens the window no more than the lead too early or too late. */
void node_ranks_take_order(struct node_ranks *node_ranks, const Wire__TraceOrder *order)
{
    const uint64_t wait_ns = saturating_between(clock_ns(CLOCK_REALTIME), order->start_unix_ns);
    const uint64_t from_ns = clock_ns(CLOCK_MONOTONIC) + min_u64(wait_ns, TRACE_ORDER_LEAD_NS);
    const uint64_t until_ns = from_ns + min_u64(order->duration_ns, TRACE_ORDER_LONGEST_NS);
    for (size_t i = 0; i < node_ranks->count; i++)
        for (size_t k = 0; k < order->n_part; k++)
            user_ranks_trace_window(node_ranks->users[i], order->part[k], from_ns, until_ns);
}
