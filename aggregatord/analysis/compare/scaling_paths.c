#include "aggregatord/analysis/compare/scaling_paths.h"

#include "aggregatord/analysis/views/json.h"

/* By function, then by the names of the frames: `time_s`, its `variance`, and the `longest` path
 * with those names. NULL if out of memory. */
static json_t *sums_of(const struct side *side)
{
    json_t *sums = json_object(), *path;
    size_t i;
    json_array_foreach(json_object_get(side->report, "paths"), i, path) {
        const char *function = member_text(path, "function"), *names = member_text(path, "path");
        if (!function || !names)
            continue;
        const double time_s = side_function_s(side, path), samples = member_number(path, "samples");
        json_t *sum = object_member(object_member(sums, function), names);
        if (object_add_real(sum, "time_s", time_s) != 0 ||
            object_add_real(sum, "variance", samples > 0 ? time_s * time_s / samples : 0) != 0 ||
            json_object_update_missing_new(sum, json_pack("{sO}", "longest", path)) != 0) {
            json_decref(sums);
            return NULL;
        }
    }
    return sums;
}

static double unpaired_s(json_t *twins, const json_t *sums)
{
    double time_s = 0;
    const char *names;
    json_t *twin;
    json_object_foreach(twins, names, twin)
        time_s += json_object_get(sums, names) ? 0 : member_number(twin, "time_s");
    return time_s;
}

/* A path that is cut, or has no twin, may be any of the smaller run's unpaired ones under other
 * names, as after a rebuild. It is set against them all, so that no loss is made up. */
static void add_paths_of_function(struct scaling_listing *listing, json_t *sums, json_t *twins)
{
    const double doubtful_s = unpaired_s(twins, sums);
    const char *names;
    json_t *sum;
    json_object_foreach(sums, names, sum) {
        const json_t *twin = json_object_get(twins, names), *path = json_object_get(sum, "longest");
        const bool is_paired = twin && !json_is_true(json_object_get(path, "is_cut"));
        const struct scaling_function row = {
            .name = member_text(path, "function"),
            .path = path,
            .base_s =
                json_number_value(json_object_get(twin, "time_s")) + (is_paired ? 0 : doubtful_s),
            .time_s = member_number(sum, "time_s")};
        scaling_listing_add(listing, row, json_number_value(json_object_get(twin, "variance")),
                            member_number(sum, "variance"));
    }
}

/* Else time that is not known would pass for none, or a few ranks for all. */
static bool has_all_paths(const struct side *side)
{
    return json_object_get(side->report, "paths") &&
           member_number(side->report, "breakdown_ranks") >= side->ranks;
}

int scaling_paths_of(const struct side *smaller, const struct side *larger,
                     struct scaling_functions *paths)
{
    struct scaling_listing listing = scaling_listing_of(smaller, larger);
    json_t *all = sums_of(larger), *all_twins = sums_of(smaller), *sums;
    const int result = all && all_twins ? 0 : -1;
    const char *function;
    if (has_all_paths(smaller) && has_all_paths(larger))
        json_object_foreach(all, function, sums)
            add_paths_of_function(&listing, sums, json_object_get(all_twins, function));
    json_decref(all);
    json_decref(all_twins);
    *paths = listing.functions;
    return result;
}
