/* channels.h - gives a rank's messages and collectives the sequence numbers that the other ranks
 * give them, with no communication. A channel is a communicator's collectives, or its messages to
 * or from one peer.
 *
 * MPI keeps the order of one sender's messages with one tag, and of a communicator's collectives.
 * So both ends count alike, in a few buckets that the tag or the function chooses. Only the thread
 * that initialised MPI counts. Whatever could make the counts differ invalidates the channel. */
#pragma once

#include "client/hook/base/handle_map.h"
#include "client/hook/mpi/library.h"

enum { CHANNELS_LIMIT = 4096, CHANNEL_BUCKET_BITS = 3 };

/* 2^64 over the golden ratio, whose multiples are evenly spread and fall in step with no loop. */
#define CHANNEL_PHASE_STEP UINT64_C(0x9e3779b97f4a7c15)

enum channel_kind { CHANNEL_SEND, CHANNEL_RECEIVE, CHANNEL_COLLECTIVE };

struct tag_bucket {
    uint64_t phase;       /* the sequence number, times CHANNEL_PHASE_STEP */
    uint64_t since_ticks; /* trails the latest posts, halving its distance with each */
};

struct channel {
    struct tag_bucket buckets[1 << CHANNEL_BUCKET_BITS];
    uint32_t peer;
    uint16_t communicator;
    enum channel_kind kind : 8;
    bool invalid;
};

/* Counted from 1. */
extern INTERNAL struct channel channels[CHANNELS_LIMIT];

/* Where one meeting (a message, or one instance of a collective) comes in its channel. */
struct channel_position {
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

/* These four are for any thread. */
void channels_forget(mpi_word comm);
void channels_invalidate_communicator(uint16_t row);
void channels_invalidate_all(void);
void channels_invalidate_forever(void); /* the communicators that are yet to come too */

/* By row. */
extern INTERNAL bool channels_invalid_communicators[SEGMENT_COMMUNICATORS + 1];

HOT bool channels_communicator_is_valid(uint16_t row)
{
    return row && !LOAD_RELAXED(channels_invalid_communicators[row]);
}

/* Channel 0 is not. */
HOT bool channels_is_valid(uint16_t channel)
{
    return !channels[channel].invalid &&
           channels_communicator_is_valid(channels[channel].communicator);
}

/* The sequence number that has this phase. */
HOT uint32_t channels_number(uint64_t phase)
{
    _Static_assert((uint32_t)CHANNEL_PHASE_STEP * 0x9937733dU == 1, "the step's inverse");
    return (uint32_t)phase * 0x9937733dU;
}

const struct segment_communicator *channels_label(uint16_t row);
uint32_t channels_own_rank(void);

/* The same in every rank that takes part. */
uint32_t channels_meeting(const struct channel_position *position);

/* Its peer, or the size of a collective's communicator. */
uint32_t channels_party(uint16_t channel);

HOT struct tag_bucket *channels_bucket(uint16_t channel, int tag)
{
    return &channels[channel].buckets[handle_near_hash((uint32_t)tag, CHANNEL_BUCKET_BITS)];
}

HOT struct channel_position channels_peek(uint16_t channel, int tag, uint64_t posted_ticks)
{
    const struct tag_bucket *bucket = channels_bucket(channel, tag);
    return (struct channel_position){
        bucket->phase + CHANNEL_PHASE_STEP, bucket->since_ticks, posted_ticks, tag, channel, false};
}

HOT struct channel_position channels_advance(uint16_t channel, int tag, uint64_t posted_ticks)
{
    const struct channel_position position = channels_peek(channel, tag, posted_ticks);
    *channels_bucket(channel, tag) =
        (struct tag_bucket){position.phase, (position.since_ticks + posted_ticks) / 2};
    return position;
}
