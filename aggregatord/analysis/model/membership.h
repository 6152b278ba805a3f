/* membership.h - who is in a run: each rank once, on one clock, with its node and its program.
 * Nothing in it depends on the order in which the parts came. */
#pragma once

#include "aggregatord/analysis/model/figures.h"
#include "aggregatord/analysis/model/part.h"

/* A part, placed on the run's clock. */
struct placed_part {
    const struct part *part;
    double origin_s;           /* the part's age 0 */
    double collected_to_s;     /* the end, so far, of its ranks' longest window */
    struct part_rank *members; /* one for each row of its detail */
    uint32_t member_count;
};

/* The parts of one node, which are adjacent, in the order in which they ended. */
struct run_node {
    const char *name;
    const struct placed_part *placed_parts;
    size_t placed_count;
    bool shared; /* with another run */
};

/* A rank as one part saw it: a member of that part. */
struct part_rank {
    uint32_t rank;
    uint32_t node;
    uint32_t program; /* set only in a rank's newest member */
    uint32_t detail_row;
    const Wire__Totals *totals; /* the part's newest that has the rank */
    const Wire__Openmp *openmp; /* of the same record, or NULL */
    const Wire__Stalls *stalls; /* likewise */
    size_t row;
    double totals_age_s;
    const struct placed_part *placed;
    /* The same rank, before and after a restart of its agent. */
    const struct part_rank *first;
    const struct part_rank *earlier;
    const struct part_rank *later;
};

struct program {
    char *name;
    const char *executable;
};

struct membership {
    struct placed_part *placed_parts;
    size_t placed_count;
    struct run_node *nodes;
    size_t node_count;
    struct part_rank *members;
    size_t member_count;
    struct part_rank **ranks; /* the newest member of each rank, ascending */
    size_t rank_count;
    struct program *programs; /* in the order of their lowest ranks */
    size_t program_count;
    bool guessed;  /* some ranks were put in the run by a guess */
    bool bypassed; /* a rank has code that is bound to MPI past the hook */
};

struct membership *membership_create(const struct run *run, struct arena *arena, struct error *err);

/* NULL for a rank that has not reported. */
const struct part_rank *membership_find(const struct membership *membership, uint32_t rank);

static inline bool part_rank_has_ended(const struct part_rank *member)
{
    return member->totals->state[member->row] != WIRE__RANK_STATE__RANK_RUNNING;
}

static inline bool part_rank_is_capped(const struct part_rank *member)
{
    return member->totals->cap[member->row] != WIRE__CAP__CAP_NONE;
}

static inline const Wire__Detail *part_rank_detail(const struct part_rank *member)
{
    return member->placed->part->detail->detail;
}

/* The rank of a row of the part's detail, or NULL if the figures do not count that row. */
static inline struct rank_figures *placed_part_rank(const struct placed_part *placed,
                                                    const struct figures *figures,
                                                    uint32_t detail_row)
{
    return figures->kept[placed->members - figures->membership->members + detail_row];
}

static inline uint32_t placed_part_kept_ranks(const struct placed_part *placed,
                                              const struct figures *figures)
{
    uint32_t count = 0;
    for (uint32_t member = 0; member < placed->member_count; member++)
        count += placed_part_rank(placed, figures, member) != NULL;
    return count;
}

/* NULL unless the rank has reported and the filter keeps it. */
static inline const struct rank_figures *figures_find_rank(const struct figures *figures,
                                                           uint32_t rank)
{
    const struct part_rank *member = membership_find(figures->membership, rank);
    return member ? figures->kept[member - figures->membership->members] : NULL;
}

static inline bool is_on_one_node(const struct figures *figures)
{
    return figures->membership->node_count == 1 && figures->ranks_seen == figures->world_size;
}

static inline double part_rank_suspended_s(const struct part_rank *member)
{
    return member->stalls ? seconds_of(member->stalls->suspended_ns[member->row]) : 0;
}

/* Between the ends of its window. */
static inline double part_rank_left_out_s(const struct part_rank *member)
{
    return seconds_of(member->totals->paused_ns[member->row]) + part_rank_suspended_s(member);
}

static inline Wire__CpuUse part_rank_cpu_use(const struct part_rank *member)
{
    return member->stalls ? member->stalls->cpu_use[member->row] : WIRE__CPU_USE__CPU_UNKNOWN;
}
