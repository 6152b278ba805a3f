/* user_ranks.c - all that is done for a user is done in a turn, and charged to their account.
 * Their parts wait while it is behind. A part that overdraws it is dropped with no last record, as
 * in a crash: its run shows as lost, and its live ranks offer themselves again. */
#include "agentd/attach/user_ranks.h"

#include "agentd/base/event_loop.h"
#include "common/saturating.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

/* A third of the service unit's FileDescriptorStoreMax is left to other users. */
enum { DEPOSITED_RANKS = 1024 };

struct entry {
    TAILQ_ENTRY(entry) link;
    struct part *part;
    size_t largest_detail_bytes;
};

struct tenant {
    struct tenancy *tenancy;
    uid_t uid;
    char name[USER_NAME_BYTES];
    struct account account;
    struct part_services services;
    struct event *timer;
    TAILQ_HEAD(, entry) parts;
    struct entry *advancing;
    struct tenant_census census;
};

static struct segment_key key_of(const struct identity *identity)
{
    return (struct segment_key){identity->uid, identity->inode, identity->claimed.instance};
}

static bool same_segment(struct segment_key a, struct segment_key b)
{
    return a.inode == b.inode && a.uid == b.uid && a.instance == b.instance;
}

/* A detail replaces the one before it, so only its growth takes room in the store. */
static int keep(void *context, const struct frame *frame)
{
    struct tenant *tenant = context;
    size_t *largest = &tenant->advancing->largest_detail_bytes;
    if (frame->header.kind == FRAME_TIMELINE) {
        account_charge(&tenant->account, RESOURCE_STORED_BYTES, frame->size);
    } else if (frame->size > *largest) {
        account_charge(&tenant->account, RESOURCE_STORED_BYTES, frame->size - *largest);
        *largest = frame->size;
    }
    const struct sink *sink = &tenant->tenancy->services.sink;
    struct frame owned = *frame;
    owned.owner = tenant->uid;
    return sink->keep(sink->context, &owned);
}

static void touch(void *context)
{
    const struct sink *sink = &((struct tenant *)context)->tenancy->services.sink;
    sink->touch(sink->context);
}

static void hold(void *context, uint32_t world_size)
{
    const struct sink *sink = &((struct tenant *)context)->tenancy->services.sink;
    sink->hold(sink->context, world_size);
}

static uint64_t largest_bytes(void *context)
{
    const struct sink *sink = &((struct tenant *)context)->tenancy->services.sink;
    return sink->largest_bytes ? sink->largest_bytes(sink->context) : UINT64_MAX;
}

static void remove_entry(struct tenant *tenant, struct entry *entry)
{
    TAILQ_REMOVE(&tenant->parts, entry, link);
    part_destroy(entry->part);
    free(entry);
}

/* Until its last counts are in the spool, a new agent must be able to read them again. */
static void withdraw_ended_ranks(const struct part *part)
{
    size_t count;
    struct rank *const *ranks = part_ranks(part, &count);
    for (size_t i = 0; i < count; i++)
        if (!rank_is_live(ranks[i]))
            depot_drop(&ranks[i]->ticket);
}

static void retire(struct tenant *tenant, struct entry *entry)
{
    struct tenancy *tenancy = tenant->tenancy;
    size_t count;
    struct rank *const *ranks = part_ranks(entry->part, &count);
    for (size_t i = 0; i < count; i++)
        tenancy->past[tenancy->past_count++ % TENANCY_REMEMBERED_RANKS] =
            key_of(&ranks[i]->identity);
    withdraw_ended_ranks(entry->part);
    remove_entry(tenant, entry);
}

static void expel(struct tenant *tenant, struct entry *entry)
{
    const struct error cause = account_overdraft(&tenant->account);
    size_t count;
    struct rank *const *ranks = part_ranks(entry->part, &count);
    for (size_t i = 0; i < count; i++) {
        depot_drop(&ranks[i]->ticket);
        loss_log_refuse_rank(tenant->services.loss_log, tenant->uid, cause.text);
    }
    remove_entry(tenant, entry);
}

static uint64_t advance_part(struct tenant *tenant, struct entry *entry, enum part_urgency urgency)
{
    tenant->advancing = entry;
    const uint64_t due_ns = part_advance(entry->part, clock_ns(CLOCK_MONOTONIC), urgency);
    if (due_ns == PART_OVER) {
        retire(tenant, entry);
    } else if (account_is_overdrawn(&tenant->account)) {
        expel(tenant, entry);
        return PART_OVER;
    } else if (!part_has_unwritten_changes(entry->part)) {
        withdraw_ended_ranks(entry->part);
    }
    return due_ns;
}

static void put_first(struct tenant *tenant, const struct entry *first)
{
    for (struct entry *entry; (entry = TAILQ_FIRST(&tenant->parts)) != first;) {
        TAILQ_REMOVE(&tenant->parts, entry, link);
        TAILQ_INSERT_TAIL(&tenant->parts, entry, link);
    }
}

/* Returns when more is due. The parts that have to wait come first next time. */
static uint64_t advance_parts(struct tenant *tenant, enum part_urgency urgency)
{
    uint64_t due_ns = PART_OVER;
    for (struct entry *entry = TAILQ_FIRST(&tenant->parts), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        const uint64_t wait_ns = account_wait_ns(&tenant->account);
        if (wait_ns > 0 && (urgency == PART_WHEN_DUE || account_is_overdrawn(&tenant->account))) {
            put_first(tenant, entry);
            return clock_ns(CLOCK_MONOTONIC) + wait_ns;
        }
        due_ns = min_u64(due_ns, advance_part(tenant, entry, urgency));
    }
    return due_ns;
}

static void take_census(struct tenant *tenant)
{
    struct tenant_census census = {0};
    const struct entry *entry;
    TAILQ_FOREACH(entry, &tenant->parts, link) {
        census.parts++;
        census.live_parts += part_live_ranks(entry->part) > 0;
        census.live_ranks += (uint32_t)part_live_ranks(entry->part);
        census.has_unwritten_changes |= part_has_unwritten_changes(entry->part);
    }
    tenant->census = census;
}

static void learn_name(struct tenant *tenant)
{
    snprintf(tenant->name, sizeof tenant->name, "%s",
             users_name(&tenant->tenancy->users, tenant->uid, clock_ns(CLOCK_MONOTONIC)));
}

static void advance(struct tenant *tenant, enum part_urgency urgency)
{
    struct tenancy *tenancy = tenant->tenancy;
    account_begin_turn(&tenant->account);
    timebase_refine(&tenancy->timebase, ticks_read_mark());
    if (!TAILQ_EMPTY(&tenant->parts))
        learn_name(tenant);
    const uint64_t due_ns = advance_parts(tenant, urgency);
    if (due_ns != PART_OVER)
        loop_set_timer(tenant->timer, saturating_between(clock_ns(CLOCK_MONOTONIC), due_ns));
    take_census(tenant);
    tenancy->on_advanced(tenancy->context);
    account_end_turn(&tenant->account);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    advance(context, PART_WHEN_DUE);
}

struct tenant *tenant_create(struct tenancy *tenancy, uid_t uid, struct error *err)
{
    struct tenant *tenant = malloc(sizeof *tenant);
    struct event *timer = tenant ? evtimer_new(tenancy->base, on_timer, tenant) : NULL;
    if (!timer) {
        free(tenant);
        error_describe(err, "out of memory");
        return NULL;
    }
    *tenant = (struct tenant){.tenancy = tenancy,
                              .uid = uid,
                              .account.quota = &tenancy->quota,
                              .services = tenancy->services,
                              .timer = timer};
    tenant->services.sink = (struct sink){keep, tenant, tenancy->services.sink.touch ? touch : NULL,
                                          tenancy->services.sink.hold ? hold : NULL, largest_bytes};
    TAILQ_INIT(&tenant->parts);
    return tenant;
}

void tenant_destroy(struct tenant *tenant)
{
    if (!tenant)
        return;
    for (struct entry *entry = TAILQ_FIRST(&tenant->parts), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        remove_entry(tenant, entry);
    }
    event_free(tenant->timer);
    free(tenant);
}

uid_t tenant_uid(const struct tenant *tenant)
{
    return tenant->uid;
}

/* If the segment is known, asks for a sample of it. If not, counts the user's ranks. */
static bool recognise(struct tenant *tenant, struct segment_key key, size_t *user_ranks)
{
    const struct tenancy *tenancy = tenant->tenancy;
    const struct entry *entry;
    TAILQ_FOREACH(entry, &tenant->parts, link) {
        size_t count;
        struct rank *const *ranks = part_ranks(entry->part, &count);
        *user_ranks += count;
        for (size_t i = 0; i < count; i++)
            if (same_segment(key_of(&ranks[i]->identity), key)) {
                rank_note_offer(ranks[i]);
                return true;
            }
    }
    for (size_t i = 0; i < min_u64(tenancy->past_count, TENANCY_REMEMBERED_RANKS); i++)
        if (same_segment(tenancy->past[i], key))
            return true;
    return false;
}

/* A launch id can recur, so several parts may be open to the rank. */
static struct part *nearest_part(const struct tenant *tenant, const struct rank *rank)
{
    struct part *nearest = NULL;
    uint64_t nearest_ns = UINT64_MAX;
    const struct entry *entry;
    TAILQ_FOREACH(entry, &tenant->parts, link) {
        const uint64_t distance_ns = part_distance_ns(entry->part, rank);
        if (distance_ns < nearest_ns) {
            nearest = entry->part;
            nearest_ns = distance_ns;
        }
    }
    return nearest;
}

static int place(struct tenant *tenant, struct rank *rank, struct error *err)
{
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (account_is_overdrawn(&tenant->account))
        return error_set(err, "%s", account_overdraft(&tenant->account).text);
    struct part *part = nearest_part(tenant, rank);
    if (part)
        return part_add(part, rank, now_ns, err);
    if (account_admit_run(&tenant->account, err) != 0)
        return -1;
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return error_set(err, "out of memory");
    entry->part = part_create(&tenant->services, tenant->name, err);
    if (!entry->part || part_add(entry->part, rank, now_ns, err) != 0) {
        part_destroy(entry->part);
        free(entry);
        return -1;
    }
    TAILQ_INSERT_HEAD(&tenant->parts, entry, link);
    return 0;
}

/* Takes both descriptors. A deposit with no ticket is not in the depot yet. */
static int attach(struct tenant *tenant, const struct identity *identity, struct deposit *deposit,
                  bool depot_has_room, struct error *err)
{
    struct tenancy *tenancy = tenant->tenancy;
    struct process *process = process_create(deposit->peer.pid, deposit->pidfd, tenant->timer, err);
    if (!process) {
        close(deposit->segment_fd);
        return -1;
    }
    timebase_refine(&tenancy->timebase, ticks_read_mark());
    const struct rank_services services = {&tenancy->timebase, &tenancy->policy, &tenancy->pen,
                                           &tenant->account};
    struct rank *rank = rank_create(identity, deposit->segment_fd, process, &services, err);
    if (!rank || place(tenant, rank, err) != 0) {
        rank_destroy(rank);
        return -1;
    }
    rank->ticket = deposit->ticket;
    if (!*deposit->ticket.name && depot_has_room)
        rank_deposit(rank, deposit->peer.pid);
    *deposit->ticket.name = '\0';
    tenancy->ranks_seen++;
    take_census(tenant);
    return 0;
}

static int consider(struct tenant *tenant, struct deposit *deposit, struct error *err)
{
    const size_t limit = tenant->tenancy->user_rank_limit;
    struct identity identity;
    size_t user_ranks = 0;
    int result = account_is_overdrawn(&tenant->account)
                     ? error_set(err, "%s", account_overdraft(&tenant->account).text)
                     : identity_read(&identity, deposit->segment_fd, tenant->uid, err);
    if (result == 0 && !recognise(tenant, key_of(&identity), &user_ranks)) {
        if (user_ranks < limit)
            return attach(tenant, &identity, deposit, user_ranks < DEPOSITED_RANKS, err);
        result = error_set(err, "the user has %zu ranks on this node, which is the limit", limit);
    }
    close(deposit->segment_fd);
    if (deposit->pidfd >= 0)
        close(deposit->pidfd);
    return result;
}

int tenant_consider(struct tenant *tenant, struct deposit *deposit, struct error *err)
{
    account_begin_turn(&tenant->account);
    const int result = consider(tenant, deposit, err);
    account_end_turn(&tenant->account);
    if (result == 0)
        event_active(tenant->timer, EV_TIMEOUT, 0);
    return result;
}

void tenant_take_samplers(struct tenant *tenant, uint64_t inode, const int *fds, size_t count)
{
    account_begin_turn(&tenant->account);
    const struct entry *entry;
    TAILQ_FOREACH(entry, &tenant->parts, link) {
        size_t rank_count;
        struct rank *const *ranks = part_ranks(entry->part, &rank_count);
        for (size_t i = 0; i < rank_count; i++)
            if (ranks[i]->identity.inode == inode && !account_is_overdrawn(&tenant->account))
                rank_take_samplers(ranks[i], fds, count);
    }
    account_end_turn(&tenant->account);
}

int tenant_admit_empty_connection(struct tenant *tenant, struct error *err)
{
    return account_admit_empty_connection(&tenant->account, err);
}

void tenant_settle(struct tenant *tenant, enum part_urgency urgency)
{
    const struct entry *entry;
    TAILQ_FOREACH(entry, &tenant->parts, link) {
        size_t count;
        struct rank *const *ranks = part_ranks(entry->part, &count);
        for (size_t i = 0; i < count; i++)
            rank_probe(ranks[i]);
    }
    advance(tenant, urgency);
}

struct tenant_census tenant_census(const struct tenant *tenant)
{
    return tenant->census;
}

void tenant_note_sharing(struct tenant *tenant)
{
    const struct entry *entry;
    TAILQ_FOREACH(entry, &tenant->parts, link)
        if (part_live_ranks(entry->part) > 0)
            part_note_sharing(entry->part);
}

bool tenant_has_left(struct tenant *tenant)
{
    account_drain(&tenant->account, clock_ns(CLOCK_MONOTONIC));
    return TAILQ_EMPTY(&tenant->parts) && account_is_clear(&tenant->account);
}
