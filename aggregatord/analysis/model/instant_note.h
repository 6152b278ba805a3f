/* instant_note.h - what one rank was doing at one sampled instant, and why. */
#pragma once

#include "aggregatord/analysis/model/membership.h"
#include "proto/instant.h"

struct instant_note {
    const struct part_rank *member;
    /* The end of the chain. Of a wait: the rank that computes, or is in file I/O. Of a transfer:
     * the call that moves data, which may be this one. Else NULL. */
    const struct instant_note *origin;
    uint64_t id;
    uint32_t instant; /* numbers the run's instants from 0 */
    uint32_t row;     /* these three are of the detail's tables */
    uint32_t first_peer;
    uint32_t first_group;
    float weight_s; /* the MPI time that it stands for; 0 unless the figures have the rank */
    uint8_t peer_count;
    uint8_t group_count;
    uint8_t part; /* enum time_part */
};

/* The note's value in a column of Instants. */
#define NOTE_VALUE(note, column) (part_rank_detail((note)->member)->instants->column[(note)->row])

static inline const Wire__InstantPeers *note_peers(const struct instant_note *note)
{
    return part_rank_detail(note->member)->instant_peers;
}

static inline const Wire__InstantGroups *note_groups(const struct instant_note *note)
{
    return part_rank_detail(note->member)->instant_groups;
}

/* Of its call, or of the polls. */
static inline double note_duration_s(const struct instant_note *note)
{
    return ((double)NOTE_VALUE(note, before) + NOTE_VALUE(note, after)) * INSTANT_UNIT_NS /
           NS_PER_S;
}
