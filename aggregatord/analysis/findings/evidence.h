/* evidence.h - what findings are drawn from, and the seconds that none of them has claimed yet. */
#pragma once

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/findings/costs.h"
#include "aggregatord/analysis/findings/findings.h"
#include "aggregatord/analysis/findings/held_links.h"
#include "common/units.h"

#define SHORTEST_JUDGED_S 0.05

/* The parts of the wall time; costs.h describes them. */
enum loss {
    LOSS_COMPUTE, /* what stays of it is work */
    LOSS_COUPLING,
    LOSS_IMBALANCE,
    LOSS_MOVING,
    LOSS_TRANSFER, /* these three and the one before are the slowest rank's MPI time */
    LOSS_FILE,
    LOSS_UNKNOWN,
    LOSS_COUNT
};

struct evidence {
    const struct figures *figures;
    const struct figures *whole;
    struct costs costs;
    struct transfers transfers;
    struct held_link held_link;
    bool undisturbed; /* by a death inside the window */
    bool starved;     /* of cores, so that the scheduler decides who waits and for how long */
    double unexplained_s[LOSS_COUNT];
    double in_mpi_share; /* of the MPI time, what is not explained by the want of a core */
    double slow_link_s;  /* of the large messages' time */
    double costliest_s;  /* of the findings so far */
};

int evidence_gather(struct evidence *evidence, const struct figures *figures,
                    const struct figures *whole, struct error *err);

bool evidence_can_be_judged(const struct evidence *evidence);
bool evidence_is_healthy(const struct evidence *evidence);

/* How much of each part a cause would explain. What is unknown or negative counts as none. */
struct charge {
    double loss_s[LOSS_COUNT];
};

/* For a cause that takes the slowest rank this long outside MPI: what it loses beyond the rest of
 * its program is imbalance, and the remainder passed for compute. */
struct charge evidence_outside_mpi(const struct evidence *evidence,
                                   double (*lost_s)(const struct rank_figures *rank));

/* Adds to a charge this much of the slowest rank's MPI time, from each part alike. */
void evidence_inside_mpi(const struct evidence *evidence, struct charge *charge, double time_s);

/* If enough of the loss is still unexplained to deserve a finding, these charge it to the finding
 * and start its claim. */
bool evidence_charge(struct evidence *evidence, struct finding *finding, struct charge charge,
                     const char *cause);
bool evidence_charge_rest(struct evidence *evidence, struct finding *finding, enum loss loss,
                          const char *cause);

/* Whether other findings have taken most of a part, and one of them will be listed before the rest
 * of it. */
bool evidence_is_remnant(const struct evidence *evidence, enum loss loss, double part_s);

/* Of the wall time. */
double evidence_percent(const struct evidence *evidence, double time_s);

/* "rank 3 on n7" */
void evidence_say_rank(struct sentence *sentence, const struct evidence *evidence,
                       const struct rank_figures *rank);
/* "rank 3 on n7, which waits least," */
void evidence_say_pacesetter(struct sentence *sentence, const struct evidence *evidence);
/* " in ocean", if there are several programs */
void evidence_say_lead(struct sentence *sentence, const struct evidence *evidence);
/* That the others wait, if the charge explains a notable imbalance. */
void evidence_say_held_up(struct sentence *sentence, const struct evidence *evidence,
                          struct charge charge);

static inline bool figures_are_partial(const struct figures *figures)
{
    return figures->group.ranks < figures->world_size;
}
