/* segment_instants.h - what a rank's main thread was doing at each instant of instant.h. */
#pragma once

#include "proto/instant.h"

/* As a row of Instants in wire.proto. */
struct segment_instant {
    uint64_t id;
    uint64_t at_ticks;
    uint64_t site_word; /* union segment_site */
    uint32_t before;
    uint32_t after;
    uint32_t to_collective; /* 0 until the rank has entered one */
    uint32_t bytes;
    uint32_t regions; /* as in a call row */
    uint16_t messages;
    uint16_t communicator; /* a row of the labels */
    uint16_t path;         /* a row of the frames, or 0 */
    uint8_t peers;
    uint8_t groups;
    uint8_t flags; /* enum instant_flag */
};

/* As a row of InstantPeers or of InstantGroups. An instant has its peers first. */
union segment_instant_entry {
    struct segment_instant_peer {
        uint64_t sent;
        uint64_t received;
        uint32_t rank;
        uint32_t flags; /* enum instant_peer_flag */
    } peer;
    struct segment_instant_group {
        uint32_t id;
        uint32_t members;
        uint32_t collectives;
        uint32_t need; /* enum collective_need */
        uint32_t root;
        uint32_t is_open;
    } group;
};

/* The one table that also shrinks. A copy is whole if the generation was even and stayed so. */
struct segment_instants {
    struct segment_instants_head {
        uint64_t generation;
        uint32_t threshold;
        uint32_t has_stopped; /* though the rank goes on */
        uint32_t rows_used;
        uint32_t entries_used;
    } head;
    struct segment_instant rows[INSTANTS_MOST];
    union segment_instant_entry entries[INSTANT_ENTRIES_MOST];
};
