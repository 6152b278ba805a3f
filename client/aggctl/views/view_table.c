#include "client/aggctl/views/view_table.h"

#include "aggregatord/analysis/views/json.h"
#include "client/aggctl/text/chart.h"
#include "client/aggctl/text/prose.h"
#include "client/aggctl/text/table.h"
#include "client/aggctl/views/lead_rows.h"
#include "client/aggctl/views/text_cells.h"
#include "common/units.h"

#include <string.h>

static double compute_s_of(const json_t *row)
{
    return json_number_value(field_get(row, "compute_s"));
}

/* MPI_Init and MPI_Finalize, which are not, have no share of MPI time. */
static double is_in_window(const json_t *row)
{
    return !json_is_null(json_object_get(row, "mpi_time_pct"));
}

/* A new array. Rows that get cells are copies, so that the report stays as it is. */
static json_t *arrange(const struct column *columns, const json_t *rows,
                       double (*weight_of)(const json_t *row))
{
    json_t *arranged = weight_of ? table_sort_rows(rows, weight_of) : json_copy((json_t *)rows);
    for (size_t i = 0; columns && i < json_array_size(arranged); i++) {
        json_t *copy = json_copy(json_array_get(arranged, i));
        if (json_array_set_new(arranged, i, copy) != 0 || text_cells_add(copy, columns) != 0) {
            json_decref(arranged);
            return NULL;
        }
    }
    return arranged;
}

static json_t *spread_row(const json_t *spread, const struct column *figure)
{
    return json_pack(
        "{ss ss sO? ss ss sO?}", "figure", figure->heading, "min",
        field_show(spread, "min", figure->unit).text, "min_rank", field_get(spread, "min_rank"),
        "mean", field_show(spread, "mean", figure->unit).text, "max",
        field_show(spread, "max", figure->unit).text, "max_rank", field_get(spread, "max_rank"));
}

/* A row for each of the figures that has a spread. */
static int print_spreads(FILE *out, const struct text_layout *layout, const struct column *figures,
                         const json_t *report)
{
    static const struct column columns[] = {
        COLUMN("figure", "Figure"),
        COLUMN("min", "Min", UNIT_FIGURE),
        COLUMN("min_rank", "Rank", UNIT_NUMBER),
        COLUMN("mean", "Mean", UNIT_FIGURE),
        COLUMN("max", "Max", UNIT_FIGURE),
        COLUMN("max_rank", "Rank", UNIT_NUMBER),
        {0},
    };
    json_t *rows = json_array();
    for (const struct column *figure = figures; figure->key; figure++) {
        const json_t *spread = field_get(field_get(report, layout->spreads_key), figure->key);
        if (figure->heading && field_get(spread, "min"))
            rows = array_with(rows, spread_row(spread, figure));
    }
    if (!rows)
        return -1;
    if (json_array_size(rows) > 0) {
        fprintf(out, "\n%s:\n", layout->extremes_caption);
        table_print(out, &(struct table){.columns = columns, .rows = rows});
    }
    json_decref(rows);
    return 0;
}

static int print_extremes(FILE *out, const struct text_layout *layout, struct table table,
                          const json_t *report)
{
    if (!layout->extremes_caption || field_count(report, "coverage.ranks_selected") < 2)
        return 0;
    if (layout->extremes)
        table.columns = layout->extremes;
    if (layout->spreads_key)
        return print_spreads(out, layout, table.columns, report);
    fprintf(out, "\n%s:\n", layout->extremes_caption);
    table_print(out, &table);
    return 0;
}

/* Of all rows, in their own order, also when the table is cut. */
static void print_sparkline(FILE *out, const char *key, const struct table *table)
{
    enum { CHART_COLUMNS = 60 };
    const struct style style = style_of(out);
    const struct column *column = table->columns;
    while (key && column->key && strcmp(column->key, key) != 0)
        column++;
    if (!key || !column->key || !style.charts || json_array_size(table->rows) < 2)
        return;
    const json_t *highest = NULL;
    for (size_t i = 0; i < json_array_size(table->rows); i++) {
        const json_t *value = field_get(json_array_get(table->rows, i), key);
        if (json_number_value(value) > json_number_value(highest))
            highest = value;
    }
    if (!highest)
        return;
    const enum colour colour = column->unit == UNIT_PERCENT ? COLOUR_MPI : COLOUR_COMPUTE;
    fprintf(out, "  %s  ", column->heading);
    chart_sparkline(out, &style,
                    &(struct series){table->rows, key, json_number_value(highest), colour},
                    chart_width(table->rows, CHART_COLUMNS));
    fprintf(out, "  0 to %s\n", value_show(highest, column->unit).text);
}

static int print_with_leads(FILE *out, const struct table *table)
{
    const struct lead_rows all = lead_rows_of(table);
    if (!all.rows)
        return -1;
    const struct table shown = {table->columns, all.rows, all.limit, table->spread};
    struct style style = style_of(out);
    style.columns = style.screen_columns ? style.screen_columns : style.columns;
    table_print_remainder(out, table_print_as(out, &shown, &style),
                          json_array_size(all.rows) + all.left_out);
    table_print_dropped(out, &shown, &style);
    json_decref(all.rows);
    return 0;
}

static int print_rows(FILE *out, const struct view_table *table, struct table shown,
                      const json_t *report)
{
    const struct text_layout *layout = &table->text;
    const size_t total = json_array_size(shown.rows);
    const bool is_sorted = field_get(report, "sorted_by");
    const bool cut = shown.limit && total > shown.limit && !is_sorted;
    shown.spread &= !is_sorted;
    fprintf(out, "\n%s%s:%s\n", layout->caption,
            cut && layout->sampled         ? ", evenly spaced rows"
            : cut && layout->slowest_first ? ", slowest first"
                                           : "",
            total ? "" : " none");
    if (total == 0)
        return 0;
    print_sparkline(out, layout->charted_key, &shown);
    json_t *rows = arrange(layout->columns, shown.rows,
                           is_sorted                      ? NULL
                           : cut && layout->slowest_first ? compute_s_of
                                                          : is_in_window);
    shown.rows = rows;
    if (!rows || print_with_leads(out, &shown) != 0) {
        json_decref(rows);
        return -1;
    }
    struct prose left_out_key = {""};
    prose_append(&left_out_key, "%s_left_out", view_table_key(table));
    const uint64_t absent = field_count(report, left_out_key.text);
    if (absent)
        fprintf(out, "  The answer itself leaves out %s smaller ones.\n", units_count(absent).text);
    const int result = print_extremes(out, layout, shown, report);
    json_decref(rows);
    return result;
}

json_t *view_table_rows(const struct view_table *table, json_t *report)
{
    if (table->gather)
        return table->gather(report);
    json_t *rows = field_get(report, view_table_key(table));
    return rows ? json_incref(rows) : json_array();
}

int view_table_print(FILE *out, const struct view_table *table, json_t *report, uint64_t limit)
{
    const struct text_layout *layout = &table->text;
    /* Without its key the table has been thinned out, as a note says; "none" would be untrue. */
    if ((!table->gather && !field_get(report, view_table_key(table))) ||
        (layout->only_with && !field_get(report, layout->only_with)))
        return 0;
    const struct view_columns columns = view_table_columns(table);
    json_t *rows = view_table_rows(table, report);
    if (!rows)
        return -1;
    const struct table shown = {layout->columns ? layout->columns : columns.of, rows, limit,
                                layout->sampled};
    const int result = layout->caption ? print_rows(out, table, shown, report)
                                       : print_extremes(out, layout, shown, report);
    json_decref(rows);
    const json_t *notes = table->notes_key ? field_get(report, table->notes_key) : NULL;
    for (size_t i = 0; i < json_array_size(notes); i++) {
        fputc('\n', out);
        prose_print(out, "", value_show(json_array_get(notes, i), UNIT_TEXT).text);
    }
    return result;
}
