/* hang.h - whether a run has stopped making progress, where its ranks are, and which of them hold
 * up the rest. docs/reference/methods.md gives the rules and their reasons. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

#define HANG_SHORTEST_STALL_S 5.0

/* The odd ranks are those that hold up the rest. This says how; of several, the first applies. */
enum hang_cause {
    HANG_CYCLE,     /* each waits for the next */
    HANG_DIED,      /* they ended without MPI_Finalize, and the rest wait on */
    HANG_STOPPED,   /* by a signal, a freezer or a debugger */
    HANG_OUTSIDE,   /* they sleep outside MPI, or are in a file call */
    HANG_FINALIZED, /* they have gone on to MPI_Finalize */
    HANG_ABSENT,    /* they are not in the collective that most are in */
    HANG_ELSEWHERE, /* they are not in the call that most are in */
    HANG_TOGETHER,  /* there is none */
};

enum hang_place {
    PLACE_IN_CALL,
    PLACE_OUTSIDE,
    PLACE_STOPPED,
    PLACE_DEAD,
    PLACE_FINISHED,
    PLACE_UNWATCHED
};

/* Where one rank is. What follows `function` is 0 outside a call. */
struct rank_position {
    const struct rank_figures *rank;
    enum hang_place place;
    bool odd;
    double for_s; /* NaN unless it is in a call, outside or stopped */
    uint32_t function;
    uint32_t module; /* these are as in Totals */
    uint64_t offset;
    uint64_t communicator;
    uint32_t awaited;
    int32_t awaited_rank;
    uint32_t path; /* as in ShownCalls of its detail */
    uint64_t path_digest;
    int32_t tag; /* likewise */
    int32_t
        unreceived_tag; /* if it has left a message of the awaited rank's: that rank's last tag */
};

/* "0-15,35", with "..." after the first few ranges. */
struct rank_ranges {
    char text[80];
};

/* The ranks that are in one call by one path, or in one other place. */
struct hang_group {
    struct rank_position first;
    uint32_t ranks;
    struct rank_ranges rank_list;
    struct spread for_s;
    const char *module; /* NULL, as are the next two, if it is not known */
    const char *build_id;
    const char *communicator_name;
    uint64_t communicator; /* 0 if they are on several */
    uint32_t communicator_size;
    struct rank_ranges awaited_list;
    int32_t tag; /* as in a position, if all have the same */
    bool awaits_any;
    bool awaits_several;
};

enum { HANG_CYCLE_NAMED = 4 };

struct hang {
    enum hang_cause cause;
    double stalled_s;
    double until_s;       /* the run's age at the end of that time */
    bool may_be_transfer; /* the ranks would be in the same calls during one long transfer */
    uint32_t odd_ranks;
    const struct rank_figures **odd;
    struct rank_ranges odd_list;
    uint32_t cycle[HANG_CYCLE_NAMED]; /* the first ranks of the first cycle */
    uint32_t cycle_length;
    const struct rank_position *mismatch; /* the first with an unreceived tag, or NULL */
    struct hang_group *groups;            /* the odd ones first, then the largest */
    size_t group_count;
};

/* Sets figures->hang if there is one. The figures are those of the whole run. */
int hang_detect(struct figures *whole, struct error *err);

/* Fills in the position's path and tags. `awaited` is its one peer, or NULL. */
void hang_read_standstill(struct rank_position *position, const struct rank_position *awaited);

/* Fills in the hang's groups and odd ranks. It reorders the positions. */
int hang_group_ranks(struct hang *hang, struct rank_position *positions, size_t count,
                     struct arena *arena, struct error *err);
