/* user_ranks.c - all work for a user is timed, and charged to their quota. Past its soft limits
 * their parts wait. A part that exceeds a hard limit is dropped with no last record, as in a crash:
 * its run shows as lost, and its live ranks offer themselves again. */
#include "agentd/attach/user_ranks.h"

#include "agentd/base/event_loop.h"
#include "agentd/record/tables.h"
#include "common/saturating.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

/* A third of the service unit's FileDescriptorStoreMax is left to other users. */
enum { STORED_RANKS = 1024 };

struct part_entry {
    TAILQ_ENTRY(part_entry) link;
    struct part *part;
    bool wants_detail; /* to name the modules and communicators of a window's events */
};

struct user_ranks {
    struct user_services *shared;
    uid_t uid;
    char name[USER_NAME_BYTES];
    struct user_quota quota;
    struct event *timer;
    TAILQ_HEAD(, part_entry) parts;
    struct rank_census census;
};

static struct segment_key key_of(const struct identity *identity)
{
    return (struct segment_key){identity->uid, identity->inode, identity->claimed.instance};
}

static bool same_segment(struct segment_key a, struct segment_key b)
{
    return a.inode == b.inode && a.uid == b.uid && a.instance == b.instance;
}

static void remove_entry(struct user_ranks *user, struct part_entry *entry)
{
    TAILQ_REMOVE(&user->parts, entry, link);
    part_destroy(entry->part);
    free(entry);
}

/* A rank stays in the fd store until its last counts are in the spool, so that a restarted agent
 * can read them again. */
static void unstore_ended_ranks(const struct part *part)
{
    size_t count;
    struct rank *const *ranks = part_ranks(part, &count);
    for (size_t i = 0; i < count; i++)
        if (!rank_is_live(ranks[i]))
            fd_store_remove(&ranks[i]->stored_as);
}

static void retire(struct user_ranks *user, struct part_entry *entry)
{
    struct user_services *shared = user->shared;
    size_t count;
    struct rank *const *ranks = part_ranks(entry->part, &count);
    for (size_t i = 0; i < count; i++)
        shared->past[shared->past_count++ % USER_SERVICES_PAST_RANKS] = key_of(&ranks[i]->identity);
    unstore_ended_ranks(entry->part);
    remove_entry(user, entry);
}

static void drop_over_quota(struct user_ranks *user, struct part_entry *entry)
{
    const struct error cause = user_quota_cause(&user->quota);
    size_t count;
    struct rank *const *ranks = part_ranks(entry->part, &count);
    for (size_t i = 0; i < count; i++) {
        fd_store_remove(&ranks[i]->stored_as);
        loss_log_refuse_rank(user->shared->services.loss_log, user->uid, cause.text);
    }
    remove_entry(user, entry);
}

static uint64_t advance_part(struct user_ranks *user, struct part_entry *entry,
                             enum part_urgency urgency)
{
    const uint64_t due_ns = part_advance(entry->part, clock_ns(CLOCK_MONOTONIC),
                                         entry->wants_detail ? PART_DETAIL_NOW : urgency);
    entry->wants_detail = false;
    if (due_ns == PART_OVER) {
        retire(user, entry);
    } else if (user_quota_is_exceeded(&user->quota)) {
        drop_over_quota(user, entry);
        return PART_OVER;
    } else if (!part_has_unwritten_changes(entry->part)) {
        unstore_ended_ranks(entry->part);
    }
    return due_ns;
}

static void put_first(struct user_ranks *user, const struct part_entry *first)
{
    for (struct part_entry *entry; (entry = TAILQ_FIRST(&user->parts)) != first;) {
        TAILQ_REMOVE(&user->parts, entry, link);
        TAILQ_INSERT_TAIL(&user->parts, entry, link);
    }
}

/* Returns when more work is due. Parts that the quota put off come first next time. */
static uint64_t advance_parts(struct user_ranks *user, enum part_urgency urgency)
{
    uint64_t due_ns = PART_OVER;
    for (struct part_entry *entry = TAILQ_FIRST(&user->parts), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        const uint64_t wait_ns = user_quota_wait_ns(&user->quota);
        if (wait_ns > 0 && (urgency == PART_WHEN_DUE || user_quota_is_exceeded(&user->quota))) {
            put_first(user, entry);
            return clock_ns(CLOCK_MONOTONIC) + wait_ns;
        }
        due_ns = min_u64(due_ns, advance_part(user, entry, urgency));
    }
    return due_ns;
}

static void update_census(struct user_ranks *user)
{
    struct rank_census census = {0};
    const struct part_entry *entry;
    TAILQ_FOREACH(entry, &user->parts, link) {
        census.parts++;
        census.live_parts += part_live_ranks(entry->part) > 0;
        census.live_ranks += (uint32_t)part_live_ranks(entry->part);
        census.has_unwritten_changes |= part_has_unwritten_changes(entry->part);
    }
    user->census = census;
}

static void update_name(struct user_ranks *user)
{
    snprintf(user->name, sizeof user->name, "%s",
             user_names_get(&user->shared->names, user->uid, clock_ns(CLOCK_MONOTONIC)));
}

static void advance(struct user_ranks *user, enum part_urgency urgency)
{
    struct user_services *shared = user->shared;
    user_quota_start_timing(&user->quota);
    timebase_refine(&shared->timebase, ticks_read_mark());
    if (!TAILQ_EMPTY(&user->parts))
        update_name(user);
    const uint64_t due_ns = advance_parts(user, urgency);
    if (due_ns != PART_OVER)
        event_loop_set_timer(user->timer, saturating_between(clock_ns(CLOCK_MONOTONIC), due_ns));
    update_census(user);
    shared->on_advanced(shared->context);
    user_quota_stop_timing(&user->quota);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    advance(context, PART_WHEN_DUE);
}

struct user_ranks *user_ranks_create(struct user_services *shared, uid_t uid, struct error *err)
{
    struct user_ranks *user = malloc(sizeof *user);
    struct event *timer = user ? evtimer_new(shared->base, on_timer, user) : NULL;
    if (!timer) {
        free(user);
        error_describe(err, "out of memory");
        return NULL;
    }
    *user = (struct user_ranks){
        .shared = shared, .uid = uid, .quota.limits = &shared->limits, .timer = timer};
    TAILQ_INIT(&user->parts);
    return user;
}

void user_ranks_destroy(struct user_ranks *user)
{
    if (!user)
        return;
    for (struct part_entry *entry = TAILQ_FIRST(&user->parts), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        remove_entry(user, entry);
    }
    event_free(user->timer);
    free(user);
}

uid_t user_ranks_uid(const struct user_ranks *user)
{
    return user->uid;
}

/* If the segment is known, asks for a reading of it. If not, counts the user's ranks. */
static bool note_if_known(struct user_ranks *user, struct segment_key key, size_t *rank_count)
{
    const struct user_services *shared = user->shared;
    const struct part_entry *entry;
    TAILQ_FOREACH(entry, &user->parts, link) {
        size_t count;
        struct rank *const *ranks = part_ranks(entry->part, &count);
        *rank_count += count;
        for (size_t i = 0; i < count; i++)
            if (same_segment(key_of(&ranks[i]->identity), key)) {
                rank_note_offer(ranks[i]);
                return true;
            }
    }
    for (size_t i = 0; i < min_u64(shared->past_count, USER_SERVICES_PAST_RANKS); i++)
        if (same_segment(shared->past[i], key))
            return true;
    return false;
}

/* A launch id can recur, so several parts may be open to the rank. */
static struct part *nearest_part(const struct user_ranks *user, const struct rank *rank)
{
    struct part *nearest = NULL;
    uint64_t nearest_ns = UINT64_MAX;
    const struct part_entry *entry;
    TAILQ_FOREACH(entry, &user->parts, link) {
        const uint64_t distance_ns = part_distance_ns(entry->part, rank);
        if (distance_ns < nearest_ns) {
            nearest = entry->part;
            nearest_ns = distance_ns;
        }
    }
    return nearest;
}

static int place(struct user_ranks *user, struct rank *rank, struct error *err)
{
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (user_quota_is_exceeded(&user->quota))
        return error_set(err, "%s", user_quota_cause(&user->quota).text);
    struct part *part = nearest_part(user, rank);
    if (part)
        return part_add(part, rank, now_ns, err);
    if (user_quota_admit_run(&user->quota, err) != 0)
        return -1;
    struct part_entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return error_set(err, "out of memory");
    entry->part = part_create(&user->shared->services, user->name, err);
    if (!entry->part || part_add(entry->part, rank, now_ns, err) != 0) {
        part_destroy(entry->part);
        free(entry);
        return -1;
    }
    TAILQ_INSERT_HEAD(&user->parts, entry, link);
    return 0;
}

/* Takes both descriptors. Those with no name are not in the fd store yet. */
static int attach(struct user_ranks *user, const struct identity *identity, struct rank_fds *fds,
                  bool store_has_room, struct error *err)
{
    struct user_services *shared = user->shared;
    struct process *process = process_create(fds->peer.pid, fds->pidfd, user->timer, err);
    if (!process) {
        close(fds->segment_fd);
        return -1;
    }
    timebase_refine(&shared->timebase, ticks_read_mark());
    const struct rank_services services = {&shared->timebase, &shared->policy, shared->staging_fd,
                                           &user->quota,      shared->witness, tables_read};
    struct rank *rank = rank_create(identity, fds->segment_fd, process, &services, err);
    if (!rank || place(user, rank, err) != 0) {
        rank_destroy(rank);
        return -1;
    }
    rank->stored_as = fds->stored_as;
    if (!*fds->stored_as.name && store_has_room)
        rank_store_fds(rank, fds->peer.pid);
    *fds->stored_as.name = '\0';
    shared->ranks_seen++;
    update_census(user);
    return 0;
}

static int take_offer(struct user_ranks *user, struct rank_fds *fds, struct error *err)
{
    const size_t limit = user->shared->user_rank_limit;
    struct identity identity;
    size_t rank_count = 0;
    int result = user_quota_is_exceeded(&user->quota)
                     ? error_set(err, "%s", user_quota_cause(&user->quota).text)
                     : identity_read(&identity, fds->segment_fd, user->uid, err);
    if (result == 0 && !note_if_known(user, key_of(&identity), &rank_count)) {
        if (rank_count < limit)
            return attach(user, &identity, fds, rank_count < STORED_RANKS, err);
        result = error_set(err, "the user has %zu ranks on this node, which is the limit", limit);
    }
    rank_fds_close(fds);
    return result;
}

int user_ranks_offer(struct user_ranks *user, struct rank_fds *fds, struct error *err)
{
    user_quota_start_timing(&user->quota);
    const int result = take_offer(user, fds, err);
    user_quota_stop_timing(&user->quota);
    if (result == 0)
        event_active(user->timer, EV_TIMEOUT, 0);
    return result;
}

void user_ranks_take_samplers(struct user_ranks *user, uint64_t inode, const int *fds, size_t count)
{
    user_quota_start_timing(&user->quota);
    const struct part_entry *entry;
    TAILQ_FOREACH(entry, &user->parts, link) {
        size_t rank_count;
        struct rank *const *ranks = part_ranks(entry->part, &rank_count);
        for (size_t i = 0; i < rank_count; i++)
            if (ranks[i]->identity.inode == inode && !user_quota_is_exceeded(&user->quota))
                rank_take_samplers(ranks[i], fds, count);
    }
    user_quota_stop_timing(&user->quota);
}

int user_ranks_admit_empty_connection(struct user_ranks *user, struct error *err)
{
    return user_quota_admit_empty_connection(&user->quota, err);
}

void user_ranks_settle(struct user_ranks *user, enum part_urgency urgency)
{
    const struct part_entry *entry;
    TAILQ_FOREACH(entry, &user->parts, link) {
        size_t count;
        struct rank *const *ranks = part_ranks(entry->part, &count);
        for (size_t i = 0; i < count; i++)
            rank_probe(ranks[i]);
    }
    advance(user, urgency);
}

void user_ranks_trace_window(struct user_ranks *user, uint64_t part, uint64_t from_ns,
                             uint64_t until_ns)
{
    struct part_entry *entry;
    TAILQ_FOREACH(entry, &user->parts, link)
        if (part_id(entry->part) == part) {
            part_trace_window(entry->part, from_ns, until_ns);
            entry->wants_detail = true;
            event_active(user->timer, EV_TIMEOUT, 0);
        }
}

struct rank_census user_ranks_census(const struct user_ranks *user)
{
    return user->census;
}

void user_ranks_note_sharing(struct user_ranks *user)
{
    const struct part_entry *entry;
    TAILQ_FOREACH(entry, &user->parts, link)
        if (part_live_ranks(entry->part) > 0)
            part_note_sharing(entry->part);
}

bool user_ranks_is_idle(struct user_ranks *user)
{
    user_quota_drain(&user->quota, clock_ns(CLOCK_MONOTONIC));
    return TAILQ_EMPTY(&user->parts) && user_quota_is_unused(&user->quota);
}
