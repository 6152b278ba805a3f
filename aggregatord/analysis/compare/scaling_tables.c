#include "aggregatord/analysis/compare/scaling_tables.h"

#include "aggregatord/analysis/compare/compare.h"
#include "aggregatord/analysis/compare/scaling.h"
#include "aggregatord/analysis/compare/scaling_functions.h"
#include "aggregatord/analysis/views/json.h"

// clang-format off
static json_t *scaling_row(const struct side *base, const struct side *side,
                           const struct scaling *scaling)
{
    return OBJECT(
        {"side", text(side->letter)},
        {"base", text(base->letter)},
        {"ranks", rounded(side->ranks)},
        {"wall_s", real(scaling_can_time(side) ? side->wall_s : NAN)},
        {"speedup", real(scaling->speedup)},
        {"ideal_speedup", real(side->ranks / base->ranks)},
        {"efficiency", real(scaling->efficiency)},
        {"factors", OBJECT(
            {"load_balance", real(scaling->load_balance)},
            {"communication_efficiency", real(scaling->communication_efficiency)},
            {"computation_scalability", real(scaling->computation_scalability)})},
        {"limit", text(cause_name(scaling->limit))},
        {"reason", text(scaling->reason.text)});
}

static json_t *function_row(const struct side *side, const struct scaling_function *function)
{
    return OBJECT(
        {"side", text(side->letter)},
        {"function", text(function->name)},
        {"kind", text(function->kind)},
        {"base_s", real(function->base_s)},
        {"time_s", real(function->time_s)},
        {"lost_s", real(function->lost_s)},
        {"lost_pct", real(100 * function->lost_s / side->wall_s)});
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

static json_t *function_rows(const struct side *base, const struct side *largest)
{
    json_t *rows = json_array();
    if (!sides_differ_in_ranks(base, largest))
        return rows;
    const struct scaling_functions functions = scaling_functions_of(base, largest);
    for (size_t i = 0; i < functions.count; i++)
        rows = array_with(rows, function_row(largest, &functions.rows[i]));
    return rows;
}

json_t *scaling_tables(const struct side *sides, size_t side_count)
{
    const struct side *order[COMPARE_MOST_SIDES] = {sides};
    sort_by_ranks(order, sides, side_count);
    const struct side *base = order[0];
    bool sizes_differ = false;
    for (size_t s = side_count; s-- > 0;) {
        sizes_differ |= sides_differ_in_ranks(order[0], order[s]);
        base = scaling_can_time(order[s]) ? order[s] : base;
    }
    if (!sizes_differ)
        return json_object();
    const struct side *largest = base;
    json_t *rows = json_array();
    for (size_t s = 0; s < side_count; s++) {
        const struct scaling scaling = scaling_of(base, order[s]);
        rows = array_with(rows, scaling_row(base, order[s], &scaling));
        largest = isnan(scaling.speedup) ? largest : order[s];
    }
    return OBJECT({"scaling", rows}, {"scaling_functions", function_rows(base, largest)});
}
