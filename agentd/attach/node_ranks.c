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

struct roster {
    struct tenancy tenancy;
    struct event *emptied;
    struct tenant **tenants;
    size_t count;
};

static struct tenant_census count_all(const struct roster *roster)
{
    struct tenant_census all = {0};
    for (size_t i = 0; i < roster->count; i++) {
        const struct tenant_census census = tenant_census(roster->tenants[i]);
        all.parts += census.parts;
        all.live_parts += census.live_parts;
        all.live_ranks += census.live_ranks;
        all.has_unwritten_changes |= census.has_unwritten_changes;
    }
    return all;
}

static void on_advanced(void *context)
{
    const struct roster *roster = context;
    const struct tenant_census all = count_all(roster);
    for (size_t i = 0; all.live_parts > 1 && i < roster->count; i++)
        tenant_note_sharing(roster->tenants[i]);
    if (all.parts == 0 && roster->emptied)
        event_active(roster->emptied, EV_TIMEOUT, 0);
}

struct roster *roster_create(struct event_base *base, const struct roster_settings *settings,
                             struct error *err)
{
    struct roster *roster = calloc(1, sizeof *roster);
    if (roster) {
        struct tenancy *tenancy = &roster->tenancy;
        roster->emptied = settings->emptied;
        tenancy->base = base;
        tenancy->services = (struct part_services){.node = settings->node,
                                                   .ports = ports_create(settings->sysfs, err),
                                                   .topology = topology_create(settings->sysfs),
                                                   .codec = codec_create(err),
                                                   .sink = settings->sink,
                                                   .troubles = settings->troubles};
        tenancy->user_rank_limit =
            amount_min(USER_RANKS, loop_descriptor_limit() / DESCRIPTORS_PER_USER_RANK);
        tenancy->on_advanced = on_advanced;
        tenancy->context = roster;
        timebase_start(&tenancy->timebase);
        if (pen_open(&tenancy->pen) == 0 && tenancy->services.ports && tenancy->services.codec &&
            tenancy->services.topology)
            return roster;
    }
    error_describe(err, "cannot prepare for ranks: %s", strerror(errno));
    roster_destroy(roster);
    return NULL;
}

void roster_destroy(struct roster *roster)
{
    if (!roster)
        return;
    for (size_t i = 0; i < roster->count; i++)
        tenant_destroy(roster->tenants[i]);
    free(roster->tenants);
    pen_close(&roster->tenancy.pen);
    users_clear(&roster->tenancy.users);
    codec_destroy(roster->tenancy.services.codec);
    ports_destroy(roster->tenancy.services.ports);
    topology_destroy(roster->tenancy.services.topology);
    free(roster);
}

void roster_set_policy(struct roster *roster, const struct caps_policy *policy)
{
    roster->tenancy.policy = *policy;
}

void roster_set_quota(struct roster *roster, struct quota quota)
{
    roster->tenancy.quota = quota;
}

static void forget_those_who_left(struct roster *roster)
{
    size_t kept = 0;
    for (size_t i = 0; i < roster->count; i++)
        if (tenant_has_left(roster->tenants[i]))
            tenant_destroy(roster->tenants[i]);
        else
            roster->tenants[kept++] = roster->tenants[i];
    roster->count = kept;
}

static struct tenant *tenant_of(struct roster *roster, uid_t uid, struct error *err)
{
    for (size_t i = 0; i < roster->count; i++)
        if (tenant_uid(roster->tenants[i]) == uid)
            return roster->tenants[i];
    forget_those_who_left(roster);
    struct tenant **tenants = reallocarray(roster->tenants, roster->count + 1, sizeof(void *));
    if (!tenants) {
        error_describe(err, "out of memory");
        return NULL;
    }
    roster->tenants = tenants;
    struct tenant *tenant = tenant_create(&roster->tenancy, uid, err);
    if (tenant)
        tenants[roster->count++] = tenant;
    return tenant;
}

void roster_restore(struct roster *roster, struct deposit *deposit)
{
    struct error err;
    struct tenant *tenant = tenant_of(roster, deposit->peer.uid, &err);
    if (!tenant) {
        close(deposit->segment_fd);
        if (deposit->pidfd >= 0)
            close(deposit->pidfd);
    }
    if (!tenant || tenant_consider(tenant, deposit, &err) != 0)
        troubles_refuse_rank(roster->tenancy.services.troubles, deposit->peer.uid, err.text);
    depot_drop(&deposit->ticket); /* unless a rank has taken it over */
}

void roster_offer(struct roster *roster, const struct ucred *peer, int segment_fd, int pidfd)
{
    roster_restore(roster,
                   &(struct deposit){.peer = *peer, .segment_fd = segment_fd, .pidfd = pidfd});
}

void roster_offer_samplers(struct roster *roster, uid_t uid, uint64_t inode, const int *fds,
                           size_t count)
{
    struct error err;
    struct tenant *tenant = tenant_of(roster, uid, &err);
    if (tenant)
        tenant_take_samplers(tenant, inode, fds, count);
}

void roster_note_empty_connection(struct roster *roster, uid_t uid)
{
    struct error err;
    struct tenant *tenant = tenant_of(roster, uid, &err);
    if (tenant && tenant_admit_empty_connection(tenant, &err) != 0)
        troubles_refuse_rank(roster->tenancy.services.troubles, uid, err.text);
}

void roster_settle(struct roster *roster, enum part_urgency urgency)
{
    for (size_t i = roster->count; i-- > 0;)
        tenant_settle(roster->tenants[i], urgency);
    on_advanced(roster);
}

struct roster_census roster_census(const struct roster *roster)
{
    const struct tenant_census all = count_all(roster);
    return (struct roster_census){all.live_ranks, roster->tenancy.ranks_seen,
                                  all.has_unwritten_changes};
}
