#include "client/aggctl/views/view_table.h"

#include "client/aggctl/text/chart.h"
#include "client/aggctl/views/columns.h"
#include "common/units.h"

#include <stdlib.h>
#include <string.h>

struct entry {
    json_t *row;
    double compute_s;
    size_t index;
};

static int slowest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->compute_s != b->compute_s)
        return a->compute_s < b->compute_s ? 1 : -1;
    return a->index < b->index ? -1 : a->index > b->index;
}

static json_t *labelled(const struct sheet *sheet, json_t *row)
{
    json_t *copy = sheet->label ? json_copy(row) : json_incref(row);
    if (!sheet->label || sheet->label(copy) == 0)
        return copy;
    json_decref(copy);
    return NULL;
}

static json_t *arrange(const struct sheet *sheet, const json_t *rows, bool sorted)
{
    const size_t count = json_array_size(rows);
    struct entry *entries = calloc(count, sizeof *entries);
    if (!entries)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_array_get(rows, i);
        entries[i] = (struct entry){row, json_number_value(field_get(row, "compute_s")), i};
    }
    if (sorted)
        qsort(entries, count, sizeof *entries, slowest_first);
    json_t *arranged = json_array();
    for (size_t i = 0; arranged && i < count; i++)
        if (json_array_append_new(arranged, labelled(sheet, entries[i].row)) != 0) {
            json_decref(arranged);
            arranged = NULL;
        }
    free(entries);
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
static json_t *spread_rows(const json_t *spreads, const struct column *figures)
{
    json_t *rows = json_array();
    for (const struct column *figure = figures; figure->key; figure++) {
        const json_t *spread = field_get(spreads, figure->key);
        if (figure->heading && field_get(spread, "min") &&
            json_array_append_new(rows, spread_row(spread, figure)) != 0) {
            json_decref(rows);
            return NULL;
        }
    }
    return rows;
}

int sheet_print_extremes(FILE *out, const struct sheet *sheet, struct table table,
                         const json_t *report)
{
    if (!sheet->extremes || field_count(report, "coverage.ranks_selected") < 2)
        return 0;
    json_t *spreads = NULL;
    table.columns = sheet->extremes;
    if (sheet->spreads_key) {
        spreads = spread_rows(field_get(report, sheet->spreads_key), sheet->extremes);
        if (!spreads)
            return -1;
        table = (struct table){spread_columns, spreads, 0, false};
    }
    if (json_array_size(table.rows) > 0) {
        fprintf(out, "\n%s:\n", sheet->extremes_caption);
        table_print(out, &table);
    }
    json_decref(spreads);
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
    const enum ink ink = column->unit == UNIT_PERCENT ? INK_MPI : INK_COMPUTE;
    fprintf(out, "  %s  ", column->heading);
    chart_sparkline(out, &style,
                    &(struct series){table->rows, key, json_number_value(highest), ink},
                    chart_width(table->rows, CHART_COLUMNS));
    fprintf(out, "  0 to %s\n", value_show(highest, column->unit).text);
}

int sheet_print(FILE *out, const struct sheet *sheet, const struct table *table,
                const json_t *report)
{
    const size_t total = json_array_size(table->rows);
    const bool cut = table->limit && total > table->limit;
    fprintf(out, "\n%s%s:%s\n", sheet->caption,
            cut && sheet->sampled         ? ", evenly spaced rows"
            : cut && sheet->slowest_first ? ", slowest first"
                                          : "",
            total ? "" : " none");
    if (total == 0)
        return 0;
    print_sparkline(out, sheet->charted_key, table);
    json_t *rows = arrange(sheet, table->rows, cut && sheet->slowest_first);
    if (!rows)
        return -1;
    const struct table shown = {sheet->columns ? sheet->columns : table->columns, rows,
                                table->limit, sheet->sampled};
    table_print_remainder(out, table_print(out, &shown), total);
    const uint64_t absent = sheet->left_out_key ? field_count(report, sheet->left_out_key) : 0;
    if (absent)
        fprintf(out, "  The answer itself leaves out %s smaller ones.\n", units_count(absent).text);
    const int result = sheet_print_extremes(out, sheet, shown, report);
    json_decref(rows);
    return result;
}
