/* channels.h - gives a rank's messages the sequence numbers that their peers give them, with no
 * communication, so that a trace can begin at any time. A channel is a communicator's messages to
 * or from one peer.
 *
 * MPI keeps the order of one sender's messages with one tag. So both ends count alike, in a few
 * buckets that the tag chooses. Only the thread that initialised MPI counts. Whatever could make
 * the counts differ invalidates the channel. */
#pragma once

#include "client/hook/base/handle_map.h"
#include "client/hook/mpi/library.h"

enum { CHANNELS_LIMIT = 4096, CHANNEL_BUCKET_BITS = 3 };

enum channel_kind { CHANNEL_SEND, CHANNEL_RECEIVE };

struct channel {
    uint32_t buckets[1 << CHANNEL_BUCKET_BITS];
    uint16_t communicator;
    bool invalid;
};

/* Counted from 1. */
extern INTERNAL struct channel channels[CHANNELS_LIMIT];

void channels_open(const struct segment *segment);

/* For the first thread. 0 if the communicator has no row, or there is no room. */
uint16_t channels_find(enum channel_kind kind, mpi_word comm, union segment_party party);

/* These five are for any thread. */
void channels_forget(mpi_word comm);
void channels_invalidate_communicator(uint16_t row);
void channels_invalidate_group(uint16_t group);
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

const struct segment_communicator *channels_label(uint16_t row);
uint32_t channels_own_rank(void);

/* The number of the last message with this tag. */
HOT uint32_t *channels_bucket(uint16_t channel, int tag)
{
    return &channels[channel].buckets[handle_near_hash((uint32_t)tag, CHANNEL_BUCKET_BITS)];
}

HOT uint32_t channels_advance(uint16_t channel, int tag)
{
    return ++*channels_bucket(channel, tag);
}
