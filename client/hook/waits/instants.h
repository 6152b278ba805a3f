/* instants.h - notes what the main thread was doing at each instant of proto/instant.h.
 *
 * Nothing happens at an instant. The thread is due from then on, so the first call to end later
 * takes the unusual way, and finds whether the instant came before it or in it. What failed polls
 * were waiting for shows only when one succeeds, so their rows stay open until then. */
#pragma once

#include "client/hook/thread/recorder.h"

struct instants_state {
    uint64_t due_ticks; /* of the next instant, or TICKS_NEVER */
    bool has_open_rows;
    bool has_anchors;
    uint16_t noted_group; /* a collective of any other is for instants_note_collective */
};

/* This and all that follows is for the main thread alone. */
extern INTERNAL struct instants_state instants;

void instants_open(struct segment *segment, bool is_on_one_node);

/* Its calls are counted, or not, since this moment. */
void instants_follow(bool counted, uint64_t edge_ticks);

/* For good. Any thread may call it. */
void instants_stop(void);

/* Before the rule of a call that finds the thread due, or open rows. Returns whether the call is
 * sampled: then its needs are to be gathered, and instants_end_call follows once it is counted. */
bool instants_begin_call(const struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks);
void instants_end_call(const struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                       uint16_t communicator, bool poll_failed);

void instants_note_collective(uint16_t group, uint64_t start_ticks);

/* After a call that all members of the group leave together. */
void instants_note_synchronisation(struct recorder *recorder, uint16_t slot, uint64_t end_ticks);
