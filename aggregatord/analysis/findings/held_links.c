#include "aggregatord/analysis/findings/held_links.h"

#include "aggregatord/analysis/findings/evidence.h"

#include <stdlib.h>

#define LEAST_SHARE 0.5
#define LEAST_CONTRAST 4 /* its share over the median node's */
#define ALIKE 0.9
#define MOST_LOAD 1.5 /* its bytes over the median node's */

struct node_share {
    const struct node_figures *node;
    double held_s;        /* of all ranks, by calls on the node or that receive from it */
    double caused_wait_s; /* by its ranks */
    const struct instant_note *counted;
};

static void add_to(struct node_share *share, const struct instant_note *origin, double time_s)
{
    share->held_s += share->counted == origin ? 0 : time_s;
    share->counted = origin;
}

/* The ranks are those of the whole world. Returns the sum. */
static double add_origins(struct node_share *shares, const float *held_s,
                          const struct transfers *transfers, const struct figures *figures)
{
    double all_s = 0;
    for (size_t n = 0; n < figures->waits.note_count; n++) {
        const struct instant_note *origin = &figures->waits.notes[n];
        if (!(held_s[n] > 0) || transfers_size_of(transfers, origin) != TRANSFER_LARGE)
            continue;
        all_s += held_s[n];
        const Wire__InstantPeers *peers = note_peers(origin);
        const uint32_t own = figures->ranks[origin->member->rank].node;
        for (uint32_t row = origin->first_peer; row < origin->first_peer + origin->peer_count;
             row++) {
            if (!(peers->flags[row] & PEER_LARGE_RECEIVE) ||
                peers->rank[row] >= figures->group.ranks ||
                figures->ranks[peers->rank[row]].node == own)
                continue;
            add_to(&shares[own], origin, held_s[n]);
            add_to(&shares[figures->ranks[peers->rank[row]].node], origin, held_s[n]);
        }
    }
    return all_s;
}

static double load_of(const struct node_share *share)
{
    return (double)share->node->group.routes.off_node_bytes + (double)share->node->inbound_bytes;
}

static int most_held_first(const void *left, const void *right)
{
    const struct node_share *a = left, *b = right;
    return a->held_s != b->held_s ? ORDER(b->held_s, a->held_s) : ORDER(a->node, b->node);
}

/* A node's messages are also the last to move if it has more of them, or sends them late. */
static bool has_excuse(const struct node_share *shares, size_t count, const struct node_share *own)
{
    size_t as_loaded = 0;
    for (size_t n = 0; n < count; n++)
        as_loaded += MOST_LOAD * load_of(&shares[n]) >= load_of(own);
    return 2 * as_loaded <= count || own->caused_wait_s > own->held_s / LEAST_CONTRAST;
}

static struct held_link judge(struct node_share *shares, size_t count, double all_s)
{
    qsort(shares, count, sizeof *shares, most_held_first);
    const double top_s = shares[0].held_s, usual_s = shares[count / 2].held_s;
    const bool is_pair = shares[1].held_s >= ALIKE * top_s;
    if (!(top_s > LEAST_SHARE * all_s) || top_s < LEAST_CONTRAST * usual_s ||
        shares[2].held_s >= ALIKE * top_s || has_excuse(shares, count, shares) ||
        (is_pair && has_excuse(shares, count, shares + 1)))
        return (struct held_link){0};
    return (struct held_link){shares[0].node, is_pair ? shares[1].node : NULL, top_s / all_s,
                              usual_s / all_s};
}

int held_link_of(struct held_link *link, const struct transfers *transfers,
                 const struct figures *figures, struct error *err)
{
    const struct waits *waits = &figures->waits;
    *link = (struct held_link){0};
    if (figures->node_count < 3 || figures_are_partial(figures) ||
        !(transfers->of[TRANSFER_LARGE].share > 0))
        return 0;
    struct arena scratch = {0};
    struct node_share *shares;
    float *held_s;
    const bool has_memory = ARENA_ROWS(&scratch, shares, figures->node_count, err) &&
                            ARENA_ROWS(&scratch, held_s, waits->note_count, err);
    if (has_memory) {
        for (size_t n = 0; n < figures->node_count; n++)
            shares[n].node = &figures->nodes[n];
        for (size_t r = 0; r < figures->group.ranks; r++)
            shares[figures->ranks[r].node].caused_wait_s += figures->ranks[r].caused_wait_s;
        for (size_t n = 0; n < waits->note_count; n++)
            if (waits->notes[n].part == PART_TRANSFER)
                held_s[waits->notes[n].origin - waits->notes] += waits->notes[n].weight_s;
        *link = judge(shares, figures->node_count, add_origins(shares, held_s, transfers, figures));
    }
    arena_empty(&scratch);
    return has_memory ? 0 : -1;
}
