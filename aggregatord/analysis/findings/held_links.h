/* held_links.h - the node, or pair of nodes, at which a run's large transfers are held up. It finds
 * a link that is slow for a reason that no port states, among enough nodes to compare. */
#pragma once

#include "aggregatord/analysis/findings/transfers.h"

struct held_link {
    const struct node_figures *node;  /* NULL if there is none */
    const struct node_figures *other; /* if the two cannot be told apart */
    double share;                     /* of the large transfers' time, which is traced to it */
    double usual_share;               /* the median node's */
};

int held_link_of(struct held_link *link, const struct transfers *transfers,
                 const struct figures *figures, struct error *err);
