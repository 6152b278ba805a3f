/* suspension.h - when a rank was stopped, from what the agent saw of it at each reading. */
#pragma once

#include "agentd/segment/ledger.h"

/* The hook lists no call that is much shorter. */
#define SUSPENSION_SHORTEST_NS (SEGMENT_STOP_NOTICE_MS * NS_PER_MS)

struct sighting {
    uint64_t at_ticks;
    uint64_t ready_ticks;     /* running or waiting for a core; 0 if unknown */
    uint64_t unwatched_ticks; /* up to now, in which the agent is known to have been stopped */
    uint64_t shortest_ticks;  /* SUSPENSION_SHORTEST_NS on the rank's clock */
    bool is_stopped;
};

/* Zeroes make a new one. */
struct suspension_watch {
    struct sighting last;
    double pace; /* the share of the time in which it was ready to run, when last undisturbed */
    struct segment_suspension_ledger *ledger; /* NULL until the first stop */
};

/* Takes over an earlier agent's ledger, which the rank may have forged. */
void suspension_restore(struct suspension_watch *watch,
                        const struct segment_suspension_ledger *ledger);
void suspension_clear(struct suspension_watch *watch);

/* If not, it has been ready to run all along, and the kernel need not be asked. */
bool suspension_is_possible(const struct suspension_watch *watch, const struct sighting *seen);

void suspension_follow(struct suspension_watch *watch, struct sighting seen);

/* Of the stop that it is in, or 0. */
uint64_t suspension_lasting_ticks(const struct suspension_watch *watch);
