/* membership.h - who is in a run: each rank once, on one clock, with its node and its program.
 * Nothing in it depends on the order in which the parts came. */
#pragma once

#include "aggregatord/analysis/model/figures.h"
#include "aggregatord/analysis/model/part.h"

/* A part, placed on the run's clock. */
struct stint {
    const struct part *part;
    double origin_s;        /* the part's age 0 */
    double collected_to_s;  /* where its longest window has got to, on a clock that stops with it */
    struct member *members; /* one for each row of its detail */
    uint32_t member_count;
};

/* The stints of one node, which are adjacent, in the order in which they ended. */
struct host {
    const char *name;
    const struct stint *stints;
    size_t stint_count;
};

/* A rank as one part saw it. */
struct member {
    uint32_t rank;
    uint32_t host;
    uint32_t program; /* set only in a rank's newest member */
    uint32_t detail_row;
    const Wire__Totals *totals; /* the part's newest that has the rank */
    const Wire__Openmp *openmp; /* of the same record, or NULL */
    size_t row;
    double totals_age_s;
    const struct stint *stint;
    /* The same rank, before and after a restart of its agent. */
    const struct member *first;
    const struct member *earlier;
    const struct member *later;
};

struct program {
    char *name;
    const char *executable;
};

struct roster {
    struct stint *stints;
    size_t stint_count;
    struct host *hosts;
    size_t host_count;
    struct member *members;
    size_t member_count;
    struct member **ranks; /* the newest member of each rank, ascending */
    size_t rank_count;
    struct program *programs; /* in the order of their lowest ranks */
    size_t program_count;
};

struct roster *roster_create(const struct run *run, struct error *err);
void roster_destroy(struct roster *roster);

/* NULL for a rank that has not reported. */
const struct member *roster_find(const struct roster *roster, uint32_t rank);

static inline bool member_has_ended(const struct member *member)
{
    return member->totals->state[member->row] != WIRE__RANK_STATE__RANK_RUNNING;
}

static inline bool member_is_capped(const struct member *member)
{
    return member->totals->cap[member->row] != WIRE__CAP__CAP_NONE;
}

static inline const Wire__Detail *member_detail(const struct member *member)
{
    return member->stint->part->detail->detail;
}

/* The rank of a row of the stint's detail, or NULL if the figures do not count that row. */
static inline struct rank_figures *stint_rank(const struct stint *stint,
                                              const struct figures *figures, uint32_t detail_row)
{
    return figures->kept[stint->members - figures->roster->members + detail_row];
}

static inline bool is_on_one_node(const struct figures *figures)
{
    return figures->roster->host_count == 1 && figures->ranks_seen == figures->world_size;
}
