/* outliers.c - the median and the median absolute deviation (MAD) are not moved by the outliers
 * themselves, as a mean and a standard deviation are. See docs/reference/methods.md. */
#include "aggregatord/analysis/figures/outliers.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/part.h"

#define MADS_PER_SIGMA 1.4826 /* of a normal distribution */
#define OUTLYING_SIGMAS 3.5
#define LEAST_DEVIATION_SHARE 0.05 /* of the wall time */
#define LEAST_DEVIATION_S 0.01

/* A rank, or a node's ranks of one program. */
struct observation {
    double compute_s;
    struct rank_figures *rank; /* the median one */
    uint32_t ranks;
};

struct search {
    struct figures *figures;
    double least_s;
    struct observation *nodes; /* these two have room for every rank */
    struct observation *deviations;
};

struct norm {
    double median_s;
    double margin_s; /* an observation further than this from the median is an outlier */
};

const char *outlier_side_name(enum outlier_side side)
{
    return side == OUTLIER_SLOW ? "slow" : side == OUTLIER_LIGHT ? "light" : NULL;
}

static int by_compute(const void *left, const void *right)
{
    const struct observation *a = left, *b = right;
    return a->compute_s != b->compute_s ? ORDER(a->compute_s, b->compute_s)
                                        : ORDER(b->rank->rank, a->rank->rank);
}

static int by_place(const void *left, const void *right)
{
    const struct rank_figures *a = ((const struct observation *)left)->rank;
    const struct rank_figures *b = ((const struct observation *)right)->rank;
    return a->program != b->program ? ORDER(a->program, b->program)
           : a->node != b->node     ? ORDER(a->node, b->node)
                                    : by_compute(left, right);
}

static double median_s(const struct observation *sorted, size_t count)
{
    return (sorted[(count - 1) / 2].compute_s + sorted[count / 2].compute_s) / 2;
}

/* Sorts the observations. */
static struct norm norm_of(const struct search *search, struct observation *observations,
                           size_t count)
{
    qsort(observations, count, sizeof *observations, by_compute);
    const double middle_s = median_s(observations, count);
    for (size_t i = 0; i < count; i++) {
        search->deviations[i] = observations[i];
        search->deviations[i].compute_s = fabs(observations[i].compute_s - middle_s);
    }
    qsort(search->deviations, count, sizeof *observations, by_compute);
    const double sigma_s = MADS_PER_SIGMA * median_s(search->deviations, count);
    return (struct norm){middle_s, fmax(OUTLYING_SIGMAS * sigma_s, search->least_s)};
}

static double deviation_s(const struct outlier *outlier)
{
    return fabs(outlier->compute_s - outlier->median_s);
}

/* The slow ones matter more, since the others wait for them. */
static bool comes_before(const struct outlier *a, const struct outlier *b)
{
    return a->side != b->side ? a->side == OUTLIER_SLOW : deviation_s(a) > deviation_s(b);
}

static enum outlier_side judge(struct outliers *outliers, const struct observation *observation,
                               struct norm norm)
{
    const struct outlier outlier = {observation->rank, observation->compute_s, norm.median_s,
                                    observation->compute_s > norm.median_s ? OUTLIER_SLOW
                                                                           : OUTLIER_LIGHT};
    if (deviation_s(&outlier) <= norm.margin_s)
        return OUTLIER_NONE;
    size_t row = outliers_listed(outliers);
    for (; row > 0 && comes_before(&outlier, &outliers->rows[row - 1]); row--)
        if (row < OUTLIERS_LISTED)
            outliers->rows[row] = outliers->rows[row - 1];
    if (row < OUTLIERS_LISTED)
        outliers->rows[row] = outlier;
    outliers->count++;
    return outlier.side;
}

/* A node is judged by its lower median, so that it is slow only if most of its ranks are. */
static size_t gather_nodes(struct observation *nodes, const struct observation *by_node,
                           size_t count)
{
    size_t node_count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_node[end].rank->node == by_node[first].rank->node)
            end++;
        nodes[node_count] = by_node[first + (end - first - 1) / 2];
        nodes[node_count++].ranks = (uint32_t)(end - first);
    }
    return node_count;
}

/* Of two nodes neither is an outlier, but one can be slow. A node with one rank is only a rank. */
static struct slow_nodes slow_among(const struct search *search, const struct observation *sorted,
                                    size_t count, struct norm norm)
{
    if (count < 2 || sorted[count - 1].ranks < 2)
        return (struct slow_nodes){0};
    struct slow_nodes slow = {.node = sorted[count - 1].rank->node,
                              .others = (uint32_t)count - 1,
                              .compute_s = sorted[count - 1].compute_s,
                              .others_compute_s = median_s(sorted, count - 1)};
    const double limit_s =
        count == 2 ? slow.others_compute_s + search->least_s : norm.median_s + norm.margin_s;
    for (size_t n = 0; n < count; n++)
        slow.count += sorted[n].compute_s > limit_s;
    return slow;
}

static void search_program(const struct search *search, struct observation *ranks, size_t count)
{
    struct figures *figures = search->figures;
    struct program_figures *program = &figures->programs[ranks->rank->program];
    if (!program->group.slowest)
        return;
    const size_t node_count = gather_nodes(search->nodes, ranks, count);
    const struct norm of_nodes = norm_of(search, search->nodes, node_count);
    program->slow_nodes = slow_among(search, search->nodes, node_count, of_nodes);
    for (const struct observation *node = search->nodes; node < search->nodes + node_count;
         node++) {
        const enum outlier_side side = judge(&figures->outlier_nodes, node, of_nodes);
        if (side > figures->nodes[node->rank->node].outlier)
            figures->nodes[node->rank->node].outlier = side;
    }
    const struct norm of_ranks = norm_of(search, ranks, count);
    for (size_t r = 0; r < count; r++)
        ranks[r].rank->outlier = judge(&figures->outlier_ranks, &ranks[r], of_ranks);
}

int outliers_find(struct figures *figures, struct error *err)
{
    const size_t most = figures->group.ranks;
    struct observation *ranks = arena_rows(&figures->arena, 3 * most, sizeof *ranks, err);
    if (!ranks)
        return -1;
    const struct search search = {
        .figures = figures,
        .least_s = fmax(LEAST_DEVIATION_SHARE * figures->group.wall_s, LEAST_DEVIATION_S),
        .nodes = ranks + most,
        .deviations = ranks + 2 * most};
    size_t count = 0;
    for (struct rank_figures *rank = figures->ranks; rank < figures->ranks + most; rank++) {
        const double compute_s = group_compared_s(&figures->group, rank);
        if (!isnan(compute_s))
            ranks[count++] = (struct observation){compute_s, rank, 1};
    }
    qsort(ranks, count, sizeof *ranks, by_place);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && ranks[end].rank->program == ranks[first].rank->program)
            end++;
        search_program(&search, ranks + first, end - first);
    }
    return 0;
}
