/* dependence.h - what each kind of call depends on, and what that makes of it at an instant. */
#pragma once

#include "aggregatord/analysis/replay/needs.h"

/* Of the call that a lane is in. */
struct dependence {
    struct needy_call call;
    struct need_set *own;
    uint32_t sure; /* the rows before it may have been met unseen, so count only without others */
    struct follow {
        struct need_set *set;
        uint32_t end;  /* the rows that came before the call ended */
        uint32_t root; /* a row plus 1: until it comes, the call needs no other */
        uint32_t follower;
    } * follows;
    uint32_t follow_count;
    enum activity floor; /* if it needs nobody: transfer, file or unknown */
    int32_t peer;        /* of its last message */
};

/* `ender` is the call, or the one that ends its run of polls, or NULL if none does. */
void dependence_begin(struct replay *replay, struct lane *lane, const struct traced_call *ender,
                      int64_t now_ns);
void dependence_end(struct lane *lane);

struct standing dependence_judge(const struct lane *lane, int64_t now_ns);
