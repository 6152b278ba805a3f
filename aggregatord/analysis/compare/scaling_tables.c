#include "aggregatord/analysis/compare/scaling_tables.h"

#include "aggregatord/analysis/compare/compare.h"
#include "aggregatord/analysis/compare/scaling.h"
#include "aggregatord/analysis/compare/scaling_paths.h"
#include "aggregatord/analysis/views/json.h"

// clang-format off
static json_t *scaling_row(const struct side *base, const struct side *side)
{
    const struct scaling scaling = scaling_of(base, side);
    return OBJECT(
        {"side", text(side->letter)},
        {"base", text(base->letter)},
        {"ranks", rounded(side->ranks)},
        {"wall_s", real(scaling_can_time(side) ? side->wall_s : NAN)},
        {"speedup", real(scaling.speedup)},
        {"ideal_speedup", real(side->ranks / base->ranks)},
        {"efficiency", real(scaling.efficiency)},
        {"factors", OBJECT(
            {"load_balance", real(scaling.load_balance)},
            {"communication_efficiency", real(scaling.communication_efficiency)},
            {"computation_scalability", real(scaling.computation_scalability)})},
        {"limit", text(cause_name(scaling.limit))},
        {"reason", text(scaling.reason.text)});
}

/* Takes `about`, the members that tell what the row is about. */
static json_t *loss_row(const struct side *side, const struct scaling_function *function,
                        json_t *about)
{
    json_t *row = OBJECT({"side", text(side->letter)}, {"function", text(function->name)});
    return object_with(object_with(row, about), OBJECT(
        {"base_s", real(function->base_s)},
        {"time_s", real(function->time_s)},
        {"lost_s", real(function->lost_s)},
        {"lost_pct", real(100 * function->lost_s / side->wall_s)}));
}
// clang-format on

/* Runs of one size keep their order. */
static void sort_by_ranks(const struct side **order, const struct side *sides, size_t side_count)
{
    for (size_t s = 0; s < side_count; s++) {
        size_t place = s;
        for (; place > 0 && order[place - 1]->ranks > sides[s].ranks; place--)
            order[place] = order[place - 1];
        order[place] = &sides[s];
    }
}

static json_t *function_rows(struct scaling_ends ends)
{
    json_t *rows = json_array();
    if (!sides_differ_in_ranks(ends.base, ends.largest))
        return rows;
    const struct scaling_functions functions = scaling_functions_of(ends.base, ends.largest);
    for (const struct scaling_function *at = functions.rows; at < functions.rows + functions.count;
         at++)
        rows = array_with(rows, loss_row(ends.largest, at, OBJECT({"kind", text(at->kind)})));
    return rows;
}

static json_t *names_of(const json_t *path)
{
    static const char *const copied[] = {"caller", "file", "line", "module", "routine", "path"};
    json_t *names = json_object();
    for (size_t i = 0; i < sizeof copied / sizeof *copied; i++)
        names = object_with(names, json_pack("{sO?}", copied[i], json_object_get(path, copied[i])));
    return names;
}

static json_t *path_rows(struct scaling_ends ends)
{
    struct scaling_functions paths = {0};
    if (sides_differ_in_ranks(ends.base, ends.largest) &&
        scaling_paths_of(ends.base, ends.largest, &paths) != 0)
        return NULL;
    json_t *rows = json_array();
    for (const struct scaling_function *at = paths.rows; at < paths.rows + paths.count; at++)
        rows = array_with(rows, loss_row(ends.largest, at, names_of(at->path)));
    return rows;
}

struct scaling_ends scaling_ends_of(const struct side *sides, size_t side_count)
{
    const struct side *order[COMPARE_MOST_SIDES] = {sides};
    sort_by_ranks(order, sides, side_count);
    const struct side *base = order[0];
    for (size_t s = side_count; s-- > 0;)
        base = scaling_can_time(order[s]) ? order[s] : base;
    const struct side *largest = base;
    for (size_t s = 0; s < side_count; s++)
        largest = isnan(scaling_of(base, order[s]).speedup) ? largest : order[s];
    return (struct scaling_ends){base, largest};
}

json_t *scaling_tables(const struct side *sides, size_t side_count)
{
    const struct side *order[COMPARE_MOST_SIDES] = {sides};
    sort_by_ranks(order, sides, side_count);
    bool sizes_differ = false;
    for (size_t s = 0; s < side_count; s++)
        sizes_differ |= sides_differ_in_ranks(order[0], order[s]);
    if (!sizes_differ)
        return json_object();
    const struct scaling_ends ends = scaling_ends_of(sides, side_count);
    json_t *rows = json_array();
    for (size_t s = 0; s < side_count; s++)
        rows = array_with(rows, scaling_row(ends.base, order[s]));
    return OBJECT({"scaling", rows}, {"scaling_functions", function_rows(ends)},
                  {"scaling_paths", path_rows(ends)});
}
