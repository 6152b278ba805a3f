/* needs.h - the ranks that a call depends on, and what they are doing at the present instant. */
#pragma once

#include "aggregatord/analysis/replay/state.h"

enum need_kind {
    NEED_HALF,    /* the peer must post its half, and then be in MPI until the data has moved */
    NEED_POST,    /* only the first: the message is small, or there is none */
    NEED_PASSIVE, /* only the second */
    NEED_UNENDED, /* the peer never does its part, or from `order_ns` on may be doing it unseen */
    NEED_UNKNOWN,
};

struct need {
    enum need_kind kind;
    uint32_t watcher; /* its row among the peer's, plus 1; 0 once it is met */
    struct traced_rank *peer;
    /* The counterpart is the half's, or else a member's of the collective. */
    const struct half *half;
    const struct collective *collective;
    uint32_t member;
    int64_t order_ns;
};

/* A call's own, or those that the members of a collective share. Later rows are due later. */
struct need_set {
    struct need *needs;
    uint32_t count;
    uint32_t room;
    struct need_bits {
        uint64_t late, unknown, moving;
    } * bits; /* for each 64 */
    struct lane *owner;

    /* Of a collective. */
    uint32_t root; /* its row plus 1, if it is watched apart */
    struct follower {
        struct lane *lane;
        uint32_t follow; /* its row among the lane's */
    } * followers;
    uint32_t follower_count;
    uint32_t common;       /* so many rows concern every follower */
    int64_t common_end_ns; /* and none ends earlier */
    struct standing seen;  /* what those rows came to, when the followers last looked */
    bool has_unfinished;   /* a follower never ends, so it also awaits members that never come */
    bool is_changed;
    struct need_set *next_changed;
};

/* The call for which needs are judged. */
struct needy_call {
    const struct lane *lane;
    int64_t now_ns;
    int64_t end_ns;
    bool is_open; /* it never ended, or ends beyond what has been swept */
};

/* Without watching it yet. */
void need_set_add(struct replay *replay, struct need_set *set, struct need need);

/* Watches the peers of the rows from `first` on. */
void need_set_watch(struct replay *replay, struct need_set *set, uint32_t first, int64_t now_ns);

void need_set_empty(struct need_set *set);
void need_set_destroy(struct need_set *set);

/* After the peer has changed. It ends the watch of a need that is met. Returns false if the need
 * did not matter before, and does not now. */
bool need_refresh(struct need_set *set, uint32_t row, int64_t now_ns);

const struct counterpart *need_counterpart(const struct need *need);

/* What the rows from `first` up to `end` make of the call; ACTIVITY_OUTSIDE if all are met. */
struct standing need_set_judge(const struct need_set *set, uint32_t first, uint32_t end,
                               const struct needy_call *call);
