/* compare_scaling.c - the scaling of a comparison as text: a table, a plot, and the functions and
 * call paths that do not scale. */
#include "aggregatord/analysis/compare/phrases.h"
#include "aggregatord/analysis/views/json.h"
#include "client/aggctl/text/chart.h"
#include "client/aggctl/text/prose.h"
#include "client/aggctl/text/table.h"
#include "client/aggctl/views/compare_print.h"
#include "client/aggctl/views/text_cells.h"

enum { PLOT_COLUMNS = 60 };

static const json_t *side_in(const json_t *comparison, const json_t *row, const char *key)
{
    return row_named(field_get(comparison, "sides"), "side", field_text(row, key));
}

static struct sentence run_of(const json_t *side)
{
    return phrase_run_on(field_show(side, "name", UNIT_TEXT).text,
                         (double)field_count(side, "coverage.world_size"));
}

static void print_runs(FILE *out, const json_t *comparison, const json_t *rows)
{
    static const struct column columns[] = {
        {"name", "run", UNIT_TEXT, SHOW_ALWAYS},
        {"ranks", "ranks", UNIT_COUNT, SHOW_ALWAYS},
        {"wall_s", "wall time", UNIT_SECONDS, SHOW_ALWAYS},
        {"speedup", "speed-up", UNIT_RATIO, SHOW_ALWAYS},
        {"efficiency", "efficiency", UNIT_RATIO, SHOW_ALWAYS},
        {"factors.load_balance", "= balance", UNIT_RATIO, SHOW_ALWAYS},
        {"factors.communication_efficiency", "x communication", UNIT_RATIO, SHOW_ALWAYS},
        {"factors.computation_scalability", "x computation", UNIT_RATIO, SHOW_ALWAYS},
        {0},
    };
    json_t *named = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_t *name = field_get(side_in(comparison, row, "side"), "name");
        named = array_with(named, object_with(json_copy(row), json_pack("{sO}", "name", name)));
    }
    table_print(out, &(struct table){.columns = columns, .rows = named});
    json_decref(named);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        struct prose line = {""};
        prose_append(&line, "%s: %s.",
                     field_show(side_in(comparison, row, "side"), "name", UNIT_TEXT).text,
                     field_text(row, "reason"));
        if (field_get(row, "reason"))
            prose_print(out, "  Unknown for ", line.text);
    }
}

/* How far the row's bar goes; NaN if it has none. */
static double reach_of(const json_t *row)
{
    const double speedup = member_number(row, "speedup");
    return isnan(speedup) ? NAN : fmax(speedup, member_number(row, "ideal_speedup"));
}

static void print_plot(FILE *out, const json_t *rows)
{
    double most = 0;
    size_t bars = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        most = fmax(most, reach_of(json_array_get(rows, i)));
        bars += reach_of(json_array_get(rows, i)) > 0;
    }
    if (bars < 2)
        return;
    const struct style style = style_of(out);
    fputs("\nSpeed-up by ranks; the dots go on to perfect scaling\n", out);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const double reach = reach_of(row);
        if (!(reach > 0))
            continue;
        fprintf(out, "  %7s ", field_show(row, "ranks", UNIT_COUNT).text);
        chart_bar(out, &style, member_number(row, "speedup") / reach,
                  (size_t)ceil(reach / most * PLOT_COLUMNS));
        fprintf(out, " %s\n", field_show(row, "speedup", UNIT_RATIO).text);
    }
}

static const struct loss_table {
    const char *key, *subject, *remark;
} loss_tables[] = {
    {"scaling_functions", "Functions", "MPI of the mean rank, code of the slowest"},
    {"scaling_paths", "Call paths", "of the mean rank"},
};

/* A new array. Only the rows of paths have cells that are worked out. */
static json_t *with_cells(const json_t *rows, const struct column *columns)
{
    json_t *copies = json_deep_copy(rows), *row;
    size_t i;
    json_array_foreach(copies, i, row)
        if (field_get(row, "path"))
            text_cells_add(row, columns);
    return copies;
}

static void print_losses(FILE *out, const struct loss_table *table, const json_t *comparison,
                         const json_t *base, uint64_t limit)
{
    const json_t *rows = field_get(comparison, table->key);
    if (json_array_size(rows) == 0)
        return;
    const json_t *side = side_in(comparison, json_array_get(rows, 0), "side");
    struct sentence before = {""}, after = {""};
    sentence_add(&before, "on %s", field_show(base, "coverage.world_size", UNIT_COUNT).text);
    sentence_add(&after, "on %s", field_show(side, "coverage.world_size", UNIT_COUNT).text);
    const struct column columns[] = {
        {"function", "function", UNIT_ID, SHOW_ALWAYS},
        {"=caller_or_routine", "from", UNIT_TEXT, SHOW_IF_KNOWN},
        {"=line", "place", UNIT_TEXT, SHOW_IF_KNOWN},
        {"base_s", before.text, UNIT_SECONDS, SHOW_ALWAYS},
        {"time_s", after.text, UNIT_SECONDS, SHOW_ALWAYS},
        {"lost_s", "lost", UNIT_SECONDS, SHOW_ALWAYS},
        {"lost_pct", "of wall time", UNIT_PERCENT, SHOW_ALWAYS},
        {0},
    };
    struct prose caption = {""};
    prose_append(&caption, "%s that do not scale in %s (%s)", table->subject, run_of(side).text,
                 table->remark);
    fputc('\n', out);
    prose_print(out, "", caption.text);
    json_t *shown = with_cells(rows, columns);
    const size_t printed =
        table_print(out, &(struct table){.columns = columns, .rows = shown, .limit = limit});
    table_print_remainder(out, printed, json_array_size(rows));
    json_decref(shown);
    if (field_get(json_array_get(rows, 0), "path")) {
        fputs("  The first in full; '<' reads 'called from':\n", out);
        prose_print(out, "    ", field_show(json_array_get(rows, 0), "path", UNIT_TEXT).text);
    }
}

void compare_print_scaling(FILE *out, const json_t *comparison, uint64_t limit)
{
    const json_t *rows = field_get(comparison, "scaling");
    if (!rows)
        return;
    const json_t *base = side_in(comparison, json_array_get(rows, 0), "base");
    struct prose caption = {""};
    prose_append(&caption, "Scaling from %s, if all runs solved the same problem",
                 run_of(base).text);
    fputc('\n', out);
    prose_print(out, "", caption.text);
    print_runs(out, comparison, rows);
    print_plot(out, rows);
    for (size_t i = 0; i < sizeof loss_tables / sizeof *loss_tables; i++)
        print_losses(out, &loss_tables[i], comparison, base, limit);
}
