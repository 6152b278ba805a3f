/* function.h - the MPI functions that we count.
 * An id is a row's position in functions.def. Records store ids, so rows are only ever appended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum function_id {
    FUNCTION_NONE,
#define MPI_FUNCTION(name, ...) FUNCTION_##name,
#include "proto/functions.def"
#undef MPI_FUNCTION
    FUNCTION_COUNT
};

/* Ids of a newer hook pass through an older agent and aggregator, up to this limit. */
enum { FUNCTION_ID_LIMIT = 4096 };

enum function_class {
    CLASS_UNKNOWN,
    CLASS_LIFECYCLE, /* MPI_Init and MPI_Finalize: outside the window, so not MPI time */
    CLASS_POINT_TO_POINT,
    CLASS_COMPLETION, /* waits, tests and probes */
    CLASS_COLLECTIVE,
    CLASS_ONE_SIDED,
    CLASS_FILE, /* its bytes go to storage, so they are not MPI throughput */
    CLASS_SESSION,
    CLASS_MANAGEMENT,
    CLASS_COUNT,
};

/* This id plus a class stands for the functions of that class that a record had no room for. */
enum { FUNCTION_REST_OF_CLASS = FUNCTION_ID_LIMIT - 64 };

enum function_trait {
    TRAIT_POLL = 1 << 0,        /* a test or probe that returns at once, found or not */
    TRAIT_NONBLOCKING = 1 << 1, /* posts, starts, cancels or frees a request, and does not wait */
    TRAIT_PERSISTENT = 1 << 2,  /* makes a request for MPI_Start, and moves nothing itself */
    TRAIT_LOCAL = 1 << 3,       /* of messages or a collective, yet never waits for another rank */
    TRAIT_POSTS_SEND = 1 << 4,  /* may start a message that is still to be sent as it returns */
    TRAIT_NEIGHBOURS = 1 << 5,  /* a collective of neighbours, not of the whole communicator */
    TRAIT_MPI4 = 1 << 6,        /* newer than MPI 3.1, so a library may lack it */
    /* Seldom called, so not worth an inlined wrapper. It must not complete a request.
     * The classes FILE and MANAGEMENT are treated so without it. */
    TRAIT_RARE = 1 << 7,
    TRAIT_JOINT = 1 << 8, /* is or begins a collective of all that opened a file */
};

/* As functions.def spells them. */
#define FUNCTION_TRAIT_WORDS                                                                     \
    NONE = 0, POLL = TRAIT_POLL, NONBLOCKING = TRAIT_NONBLOCKING, PERSISTENT = TRAIT_PERSISTENT, \
    LOCAL = TRAIT_LOCAL, POSTS_SEND = TRAIT_POSTS_SEND, NEIGHBOURS = TRAIT_NEIGHBOURS,           \
    MPI4 = TRAIT_MPI4, RARE = TRAIT_RARE, JOINT = TRAIT_JOINT

/* Whether it has any of `traits`; an unknown id has none. For constants this is a constant. */
static inline __attribute__((always_inline)) bool function_has(uint32_t id, unsigned traits)
{
    enum { FUNCTION_TRAIT_WORDS };
    static const uint16_t table[FUNCTION_COUNT] = {
#define MPI_FUNCTION(name, class, traits, ...) [FUNCTION_##name] = (traits),
#include "proto/functions.def"
#undef MPI_FUNCTION
    };
    return id < FUNCTION_COUNT && (table[id] & traits);
}

/* For an id below FUNCTION_COUNT. For a constant this is a constant. */
static inline __attribute__((always_inline)) enum function_class function_known_class(uint32_t id)
{
    static const uint8_t table[FUNCTION_COUNT] = {
#define MPI_FUNCTION(name, class, ...) [FUNCTION_##name] = CLASS_##class,
#include "proto/functions.def"
#undef MPI_FUNCTION
    };
    return table[id];
}

/* Whether a call that names no peer, request or group may still wait for another rank. */
static inline __attribute__((always_inline)) bool function_may_wait(uint32_t id)
{
    switch (id) {
    case FUNCTION_Comm_free:
    case FUNCTION_Comm_set_name:
    case FUNCTION_Type_commit:
    case FUNCTION_Type_free:
    case FUNCTION_Win_attach:
    case FUNCTION_Win_detach:
    case FUNCTION_Win_sync:
    case FUNCTION_Pready:
    case FUNCTION_Pready_range:
    case FUNCTION_Pready_list:
        return false;
    default:
        return !function_has(id, TRAIT_NONBLOCKING | TRAIT_PERSISTENT | TRAIT_LOCAL) &&
               (id >= FUNCTION_COUNT || function_known_class(id) != CLASS_FILE);
    }
}

/* For an id below FUNCTION_COUNT: whether a rank may stay in it. For a constant this is a constant.
 */
static inline __attribute__((always_inline)) bool function_may_hang(uint32_t id)
{
    return function_may_wait(id) || function_known_class(id) == CLASS_FILE;
}

/* "MPI_Send", or NULL for an id that this version does not know. */
const char *function_name(uint32_t id);
enum function_class function_class(uint32_t id);
