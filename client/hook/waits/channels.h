/* channels.h - numbers a rank's messages and collectives as the other ranks do, with no message.
 *
 * MPI keeps the order of one sender's messages with one tag, and of a communicator's collectives.
 * So both ends count alike, in a few lanes that the tag or the function chooses. Only the thread
 * that initialised MPI counts. Whatever could make the counts differ spoils the channel. */
#pragma once

#include "client/hook/base/handle_map.h"
#include "client/hook/mpi/library.h"

enum { CHANNELS_LIMIT = 4096, CHANNEL_LANE_BITS = 3 };

/* 2^64 over the golden ratio, whose multiples are evenly spread and fall in step with no loop. */
#define CHANNEL_PHASE_STEP UINT64_C(0x9e3779b97f4a7c15)

enum channel_kind { CHANNEL_SEND, CHANNEL_RECEIVE, CHANNEL_COLLECTIVE };

struct lane {
    uint64_t phase;       /* the count, times CHANNEL_PHASE_STEP */
    uint64_t since_ticks; /* trails the latest posts, halving its distance with each */
};

struct channel {
    struct lane lanes[1 << CHANNEL_LANE_BITS];
    uint32_t peer;
    uint16_t communicator;
    enum channel_kind kind : 8;
    bool spoilt;
};

/* Counted from 1. */
extern INTERNAL struct channel channels[CHANNELS_LIMIT];

/* This rank's part in one meeting. */
struct turn {
    uint64_t phase;
    uint64_t since_ticks;
    uint64_t posted_ticks;
    int tag;
    uint16_t channel;
    bool away; /* mostly outside MPI, from the post to the call that completed it */
};

void channels_open(const struct segment *segment);

/* For the first thread. 0 if the communicator has no row, or there is no room. */
uint16_t channels_find(enum channel_kind kind, mpi_word comm, union segment_party party);

/* The handle of a row that channels_find has seen. 0 once it has been freed. */
mpi_word channels_communicator(uint16_t row);

/* These three are for any thread. */
void channels_forget(mpi_word comm);
void channels_spoil_communicator(uint16_t row);
void channels_spoil_all(void);
void channels_spoil_for_good(void); /* the communicators that are yet to come too */

bool channels_follow(uint16_t row);
bool channels_is_sound(uint16_t channel);

/* The same in every rank that takes part. */
uint32_t channels_meeting(const struct turn *turn);

/* Its peer, or the size of a collective's communicator. */
uint32_t channels_party(uint16_t channel);

HOT struct lane *channels_lane(uint16_t channel, int tag)
{
    return &channels[channel].lanes[handle_near_hash((uint32_t)tag, CHANNEL_LANE_BITS)];
}

HOT struct turn channels_next_turn(uint16_t channel, int tag, uint64_t posted_ticks)
{
    const struct lane *lane = channels_lane(channel, tag);
    return (struct turn){
        lane->phase + CHANNEL_PHASE_STEP, lane->since_ticks, posted_ticks, tag, channel, false};
}

HOT struct turn channels_take_turn(uint16_t channel, int tag, uint64_t posted_ticks)
{
    const struct turn turn = channels_next_turn(channel, tag, posted_ticks);
    *channels_lane(channel, tag) = (struct lane){turn.phase, (turn.since_ticks + posted_ticks) / 2};
    return turn;
}
