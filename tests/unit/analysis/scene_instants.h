/* scene_instants.h - the instants of a scene's ranks, laid out evenly or written by hand. */
#pragma once

#include "proto/instant.h"
#include "wire.pb-c.h"

enum { SCENE_NOTE_PEERS = 3, SCENE_SPELLS = 4 };

/* A row of Instants with its peers and its group. It is outside MPI unless it has a function. */
struct scene_note {
    uint32_t function;
    double after_s;
    struct scene_peer {
        uint32_t rank;
        uint32_t flags;
        uint64_t sent;
        uint64_t received;
    } peers[SCENE_NOTE_PEERS]; /* up to the first with no flag and no count */
    struct scene_group {
        uint32_t id;
        uint32_t members;
        uint32_t collectives;
        enum collective_need need;
        uint32_t root;
        bool is_open;
    } group; /* unless it has no members */
    uint32_t flags;
    uint64_t id; /* else the one after the previous note's, from 1 */
    double age_s;
    double to_collective_s;
    uint32_t bytes;
    uint32_t messages;
    uint32_t module;
    uint32_t offset;
    uint64_t communicator;
};

/* A stretch of a rank's window. A call needs all ranks, so it waits while any of them computes or
 * is in a call on a file, and otherwise transfers. */
struct scene_spell {
    double time_s;
    enum { SPELL_CALL, SPELL_COMPUTE, SPELL_UNCLEAR } kind;
    uint32_t bytes; /* of each call */
    uint32_t messages;
};

struct scene_part;

/* Gives the detail its four tables, for this share of the ranks' windows. */
void scene_instants_add(Wire__Detail *detail, const struct scene_part *part, double share);
void scene_instants_free(Wire__Detail *detail);
