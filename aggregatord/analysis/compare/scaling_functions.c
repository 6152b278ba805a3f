#include "aggregatord/analysis/compare/scaling_functions.h"

#include <math.h>
#include <string.h>

#define NOTABLE_LOSS 0.01 /* of the larger run's wall time */
#define DEVIATIONS 2      /* of a count of samples, to be more than chance */

struct scaling_listing scaling_listing_of(const struct side *smaller, const struct side *larger)
{
    return (struct scaling_listing){.smaller = smaller,
                                    .larger = larger,
                                    .share = smaller->ranks / larger->ranks,
                                    .least_s = NOTABLE_LOSS * larger->wall_s};
}

void scaling_listing_add(struct scaling_listing *listing, struct scaling_function row,
                         double base_variance, double variance)
{
    const double noise_s = DEVIATIONS * sqrt(variance + base_variance * pow(listing->share, 2));
    struct scaling_functions *list = &listing->functions;
    row.lost_s = row.time_s - row.base_s * listing->share;
    if (!row.name || !(row.lost_s > fmax(listing->least_s, noise_s)))
        return;
    size_t place = list->count;
    for (; place > 0 && list->rows[place - 1].lost_s < row.lost_s; place--)
        if (place < SCALING_MOST_FUNCTIONS)
            list->rows[place] = list->rows[place - 1];
    if (place < SCALING_MOST_FUNCTIONS)
        list->rows[place] = row;
    list->count += list->count < SCALING_MOST_FUNCTIONS;
}

static void add_mpi_functions(struct scaling_listing *listing)
{
    const json_t *rows = json_object_get(listing->larger->report, "functions");
    const json_t *twins = json_object_get(listing->smaller->report, "functions");
    for (size_t i = 0; json_array_size(twins) > 0 && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = member_text(row, "name");
        const json_t *twin = row_named(twins, "name", name);
        const double base_s = twin ? side_function_s(listing->smaller, twin) : 0;
        scaling_listing_add(
            listing,
            (struct scaling_function){name, "mpi", base_s,
                                      .time_s = side_function_s(listing->larger, row)},
            0, 0);
    }
}

static double slowest_rank_s(const json_t *hotspot)
{
    const double ranks = member_number(hotspot, "ranks");
    const double extra_s = member_number(hotspot, "slowest_extra_s");
    return (member_number(hotspot, "main_s") + (isnan(extra_s) ? 0 : extra_s * (ranks - 1))) /
           ranks;
}

/* By name alone, since a rebuilt program may lie elsewhere. */
static double hotspot_s(const json_t *hotspots, const char *name)
{
    double sum_s = 0;
    for (size_t i = 0; i < json_array_size(hotspots); i++) {
        const char *own = member_text(json_array_get(hotspots, i), "function");
        if (own && strcmp(own, name) == 0)
            sum_s += slowest_rank_s(json_array_get(hotspots, i));
    }
    return fmax(sum_s, 0);
}

static double period_s(const struct side *side)
{
    return member_number(json_array_get(json_object_get(side->report, "hotspot_ranks"), 0),
                         "period_s");
}

static bool is_listed(const struct scaling_functions *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->rows[i].name, name) == 0)
            return true;
    return false;
}

static void add_hotspots(struct scaling_listing *listing)
{
    const json_t *rows = json_object_get(listing->larger->report, "hotspots");
    const json_t *twins = json_object_get(listing->smaller->report, "hotspots");
    for (size_t i = 0; json_array_size(twins) > 0 && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = member_text(row, "function"), *kind = member_text(row, "kind");
        if (!name || !kind || strcmp(kind, "mpi") == 0 ||
            !(slowest_rank_s(row) > listing->least_s) || is_listed(&listing->functions, name))
            continue;
        const double base_s = hotspot_s(twins, name), time_s = hotspot_s(rows, name);
        scaling_listing_add(
            listing, (struct scaling_function){name, kind, base_s, .time_s = time_s},
            base_s * period_s(listing->smaller), time_s * period_s(listing->larger));
    }
}

struct scaling_functions scaling_functions_of(const struct side *smaller, const struct side *larger)
{
    struct scaling_listing listing = scaling_listing_of(smaller, larger);
    add_mpi_functions(&listing);
    add_hotspots(&listing);
    return listing.functions;
}
