/* node_ranks.h - every rank on the node, by user. */
#pragma once

#include "agentd/attach/user_ranks.h"

#include <sys/socket.h>

struct node_ranks_settings {
    const char *node;
    const char *sysfs;
    struct sink sink;
    struct loss_log *loss_log;
    struct event *emptied;              /* activated when the last part is over; may be NULL */
    const struct stop_witness *witness; /* of an agent that is stopped with its job, or NULL */
};

struct node_ranks;

struct node_ranks *node_ranks_create(struct event_base *base,
                                     const struct node_ranks_settings *settings, struct error *err);
void node_ranks_destroy(struct node_ranks *node_ranks);

/* Applies to the ranks that no agent has attached yet. */
void node_ranks_set_policy(struct node_ranks *node_ranks, const struct caps_policy *policy);

/* The limits of each user's quota. Without them only the number of ranks is bounded. */
void node_ranks_set_limits(struct node_ranks *node_ranks, struct quota_limits limits);

/* Takes both descriptors; `pidfd` may be -1. A refusal goes to the loss log. */
void node_ranks_offer(struct node_ranks *node_ranks, const struct ucred *peer, int segment_fd,
                      int pidfd);

/* The same for a rank of an earlier agent. */
void node_ranks_restore(struct node_ranks *node_ranks, struct rank_fds *fds);

/* For the user's rank whose segment has this inode. The descriptors stay the caller's. */
void node_ranks_offer_samplers(struct node_ranks *node_ranks, uid_t uid, uint64_t inode,
                               const int *fds, size_t count);

/* A connection that brought no message, as a health check does. Too many go to the loss log. */
void node_ranks_note_empty_connection(struct node_ranks *node_ranks, uid_t uid);

/* Looks for deaths that the event loop has not reported yet, then advances every part. */
void node_ranks_settle(struct node_ranks *node_ranks, enum part_urgency urgency);

/* Opens the window in those of its parts that are here. It writes no record before it returns. */
void node_ranks_take_order(struct node_ranks *node_ranks, const Wire__TraceOrder *order);

struct rank_census node_ranks_census(const struct node_ranks *node_ranks);
