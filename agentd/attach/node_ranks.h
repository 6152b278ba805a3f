/* node_ranks.h - every rank on the node, by user. */
#pragma once

#include "agentd/part/part.h"

#include <sys/socket.h>

struct roster_settings {
    const char *node;
    const char *sysfs;
    struct sink sink;
    struct troubles *troubles;
    struct event *emptied; /* activated when the last part is over; may be NULL */
};

struct roster_census {
    uint32_t live_ranks;
    uint32_t ranks_seen; /* since the start */
    bool has_unwritten_changes;
};

struct roster;

struct roster *roster_create(struct event_base *base, const struct roster_settings *settings,
                             struct error *err);
void roster_destroy(struct roster *roster);

/* For the ranks that no agent has met yet. */
void roster_set_policy(struct roster *roster, const struct caps_policy *policy);

/* For each user. Without one there is no bound but that on ranks. */
void roster_set_quota(struct roster *roster, struct quota quota);

/* Takes both descriptors; `pidfd` may be -1. A refusal goes to the troubles. */
void roster_offer(struct roster *roster, const struct ucred *peer, int segment_fd, int pidfd);

/* The same for a rank of an earlier agent. */
void roster_restore(struct roster *roster, struct deposit *deposit);

/* For the user's rank whose segment has this inode. The descriptors stay the caller's. */
void roster_offer_samplers(struct roster *roster, uid_t uid, uint64_t inode, const int *fds,
                           size_t count);

/* One that brought no message, as a probe does. A flood of them goes to the troubles. */
void roster_note_empty_connection(struct roster *roster, uid_t uid);

/* Looks for deaths that the event loop has not reported yet, then advances every part. */
void roster_settle(struct roster *roster, enum part_urgency urgency);

struct roster_census roster_census(const struct roster *roster);
