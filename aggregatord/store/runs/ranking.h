/* ranking.h - ended runs, summed by group. Any failure here fails the reader's transaction. */
#pragma once

#include "aggregatord/store/runs/catalog.h"

enum ranking_group { RANKING_JOB, RANKING_USER, RANKING_ACCOUNT, RANKING_APPLICATION, RANKING_ALL };
enum ranking_key { RANKING_LOST, RANKING_MPI, RANKING_IMBALANCE };

struct ranking {
    struct selection selection; /* with no state but that of an ended run */
    enum ranking_group group;
    enum ranking_key key;
};

/* The sums of all selected runs, as in /v1/losses; NULL if out of memory. */
json_t *ranking_sums(struct database *database, const struct selection *selection);

/* The first `limit` groups, the costliest first. `runs` is the count that ranking_sums gave. */
json_t *ranking_rows(struct database *database, const struct ranking *ranking, uint64_t runs,
                     size_t limit);
