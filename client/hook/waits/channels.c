#include "client/hook/waits/channels.h"

#include "client/hook/mpi/groups.h"

struct channel channels[CHANNELS_LIMIT];
bool channels_invalid_communicators[SEGMENT_COMMUNICATORS + 1];

static struct {
    const struct segment *segment;
    struct handle_map map;
    mpi_word handles[SEGMENT_COMMUNICATORS + 1]; /* by row */
} known = {.map = {.limit = CHANNELS_LIMIT - 1}};

void channels_open(const struct segment *segment)
{
    known.segment = segment;
}

uint16_t channels_find(enum channel_kind kind, mpi_word comm, union segment_party party)
{
    if (!party.communicator)
        return 0;
    STORE_RELAXED(known.handles[party.communicator], comm);
    if (party.peer >= known.segment->identity.world_size)
        return 0;
    const uintptr_t key = (uintptr_t)party.peer << 32 | (uint32_t)party.communicator << 8 | kind;
    uint16_t *index = handle_map_find(&known.map, key);
    if (index)
        return *index;
    if (!(index = handle_map_put(&known.map, key))) {
        /* If memory ran out, a later call may find some, and would count from there. */
        if (known.map.used < known.map.limit)
            channels_invalidate_communicator(party.communicator);
        return 0;
    }
    *index = (uint16_t)known.map.used;
    channels[*index] = (struct channel){.communicator = party.communicator};
    return *index;
}

static mpi_word channels_communicator(uint16_t row)
{
    return LOAD_RELAXED(known.handles[row]);
}

void channels_forget(mpi_word comm)
{
    for (uint32_t row = 1; row <= SEGMENT_FIRST_COMMUNICATORS; row++) {
        if (channels_communicator((uint16_t)row) == comm)
            STORE_RELAXED(known.handles[row], 0);
    }
}

void channels_invalidate_communicator(uint16_t row)
{
    STORE_RELAXED(channels_invalid_communicators[row], true);
}

void channels_invalidate_group(uint16_t group)
{
    for (uint32_t row = 1; row <= SEGMENT_COMMUNICATORS; row++) {
        if (channels_communicator((uint16_t)row) == LOAD_RELAXED(groups[group].handle) &&
            channels_communicator((uint16_t)row))
            channels_invalidate_communicator((uint16_t)row);
    }
}

void channels_invalidate_all(void)
{
    for (uint32_t row = 1; row <= SEGMENT_COMMUNICATORS; row++) {
        if (channels_communicator((uint16_t)row))
            channels_invalidate_communicator((uint16_t)row);
    }
}

void channels_invalidate_forever(void)
{
    for (uint32_t row = 1; row <= SEGMENT_COMMUNICATORS; row++)
        channels_invalidate_communicator((uint16_t)row);
}

const struct segment_communicator *channels_label(uint16_t row)
{
    return &known.segment->labels.communicators[row - 1];
}

uint32_t channels_own_rank(void)
{
    return known.segment->identity.world_rank;
}
