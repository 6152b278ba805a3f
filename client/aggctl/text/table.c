#include "client/aggctl/text/table.h"

#include "aggregatord/analysis/views/json.h"
#include "client/aggctl/text/chart.h"
#include "client/aggctl/text/prose.h"
#include "common/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { GAP = 2, NARROWEST_TEXT = 12, NARROWEST_ID = 32, NARROWEST_BAR = 5, WIDEST_BAR = 20 };

struct layout {
    size_t count;
    const struct column *columns[TABLE_MAX_COLUMNS];
    size_t widths[TABLE_MAX_COLUMNS];
    const struct column *barred; /* or NULL */
    size_t bar_width;
};

static size_t printed_rows(const struct table *table)
{
    const size_t total = json_array_size(table->rows);
    return table->limit && table->limit < total ? table->limit : total;
}

static const json_t *printed_row(const struct table *table, size_t index)
{
    const size_t count = printed_rows(table);
    if (table->spread && count > 1)
        index = index * (json_array_size(table->rows) - 1) / (count - 1);
    return json_array_get(table->rows, index);
}

/* Measured figures are alike to a hundredth. */
static bool are_alike(const json_t *a, const json_t *b)
{
    if (json_is_real(a) && json_is_real(b))
        return fabs(json_real_value(a) - json_real_value(b)) <= 0.01 * fabs(json_real_value(b));
    return a == b || json_equal(a, b);
}

static bool is_wanted(const struct column *column, const struct table *table)
{
    if (!column->heading || column->presence == SHOW_NEVER)
        return false;
    if (column->presence == SHOW_ALWAYS)
        return true;
    const json_t *first = field_get(json_array_get(table->rows, 0), column->key);
    const bool is_of_all_rows =
        column->presence == SHOW_IF_VARIED || column->presence == SHOW_IF_NONZERO;
    for (size_t i = 0; i < (is_of_all_rows ? json_array_size(table->rows) : printed_rows(table));
         i++) {
        const json_t *row = is_of_all_rows ? json_array_get(table->rows, i) : printed_row(table, i);
        const json_t *value = field_get(row, column->key);
        const bool known = json_is_string(value) ? json_string_length(value) > 0 : value != NULL;
        const bool nonzero = json_number_value(value) > 0 || json_is_true(value);
        if (column->presence == SHOW_IF_KNOWN     ? known
            : column->presence == SHOW_IF_NONZERO ? nonzero
            : column->presence == SHOW_IF_VARIED
                ? value != first && !json_equal(value, first)
                : !are_alike(value, field_get(row, column[-1].key)))
            return true;
    }
    return false;
}

static size_t natural_width(const struct table *table, const struct column *column)
{
    size_t widest = strlen(column->heading);
    for (size_t i = 0; i < printed_rows(table); i++) {
        const size_t width =
            prose_width(field_show(printed_row(table, i), column->key, column->unit).text);
        widest = width > widest ? width : widest;
    }
    return widest;
}

static bool is_text(const struct column *column)
{
    return column->unit == UNIT_TEXT || column->unit == UNIT_ID;
}

static size_t total_width(const struct layout *layout)
{
    size_t total = 0;
    for (size_t i = 0; i < layout->count; i++)
        total += GAP + layout->widths[i];
    return total;
}

/* Takes one terminal column from the text that can best spare it. Figures are never cut. */
static bool narrow(struct layout *layout)
{
    size_t *best = NULL;
    size_t most_spare = 0;
    for (size_t i = 0; i < layout->count; i++) {
        const size_t least = layout->columns[i]->unit == UNIT_ID ? NARROWEST_ID : NARROWEST_TEXT;
        if (is_text(layout->columns[i]) && layout->widths[i] > least + most_spare) {
            best = &layout->widths[i];
            most_spare = *best - least;
        }
    }
    if (best)
        --*best;
    return best != NULL;
}

/* Where shortening the texts is not enough, the last columns go. */
static struct layout lay_out(const struct table *table, size_t room)
{
    struct layout natural = {0};
    for (const struct column *column = table->columns; column->key; column++)
        if (natural.count < TABLE_MAX_COLUMNS && is_wanted(column, table)) {
            natural.columns[natural.count] = column;
            natural.widths[natural.count++] = natural_width(table, column);
        }
    for (;; natural.count--) {
        struct layout layout = natural;
        while (total_width(&layout) > room && narrow(&layout))
            continue;
        if (total_width(&layout) <= room)
            return layout;
    }
}

static bool has_figure(const struct table *table, const struct column *column)
{
    for (size_t i = 0; i < printed_rows(table); i++)
        if (json_is_number(field_get(printed_row(table, i), column->key)))
            return true;
    return false;
}

static void add_bar(struct layout *layout, const struct table *table, size_t room)
{
    const size_t spare = room - total_width(layout);
    for (size_t i = 0; i < layout->count && !layout->barred && spare > NARROWEST_BAR; i++)
        if (layout->columns[i]->unit == UNIT_PERCENT && has_figure(table, layout->columns[i])) {
            layout->barred = layout->columns[i];
            layout->bar_width = spare > WIDEST_BAR ? WIDEST_BAR : spare - 1;
        }
}

/* A NULL row stands for the headings. */
static void print_row(FILE *out, const struct layout *layout, const struct style *style,
                      const json_t *row)
{
    size_t pending_spaces = 0;
    for (size_t i = 0; i < layout->count; i++) {
        const struct column *column = layout->columns[i];
        struct shown cell = field_show(row, column->key, column->unit);
        if (!row)
            snprintf(cell.text, sizeof cell.text, "%s", column->heading);
        prose_shorten(cell.text, layout->widths[i]);
        const size_t padding = layout->widths[i] - prose_width(cell.text);
        const bool left = is_text(column) || column->unit == UNIT_DATE;
        fprintf(out, "%*s%s", (int)(pending_spaces + GAP + (left ? 0 : padding)), "", cell.text);
        pending_spaces = left ? padding : 0;
        const json_t *share = field_get(row, column->key);
        if (column == layout->barred && json_is_number(share)) {
            fputc(' ', out);
            chart_bar(out, style, json_number_value(share) / 100, layout->bar_width);
        } else if (column == layout->barred) {
            pending_spaces = 1 + layout->bar_width;
        }
    }
    fputc('\n', out);
}

size_t table_print(FILE *out, const struct table *table)
{
    const struct style style = style_of(out);
    return table_print_as(out, table, &style);
}

size_t table_print_as(FILE *out, const struct table *table, const struct style *style)
{
    struct layout layout = lay_out(table, style->columns);
    if (style->charts)
        add_bar(&layout, table, style->columns);
    print_row(out, &layout, style, NULL);
    for (size_t i = 0; i < printed_rows(table); i++)
        print_row(out, &layout, style, printed_row(table, i));
    return printed_rows(table);
}

void table_print_remainder(FILE *out, uint64_t printed, uint64_t total)
{
    if (printed < total)
        fprintf(out, "  %s of %s rows left out; --limit 0 shows them all.\n",
                units_count(total - printed).text, units_count(total).text);
}

void table_print_dropped(FILE *out, const struct table *table, const struct style *style)
{
    const size_t shown = lay_out(table, style->columns).count;
    const struct layout all = lay_out(table, SIZE_MAX);
    struct prose line = {""};
    for (size_t i = shown; i < all.count; i++)
        prose_append(&line, "%s%s", i > shown ? ", " : "No room for ", all.columns[i]->heading);
    prose_append(&line, "; --format csv has all columns.");
    if (shown < all.count)
        prose_print_within(out, style->columns, "  ", line.text);
}

struct weighed_row {
    double weight;
    const char *text;
    size_t index;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct weighed_row *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight < b->weight ? 1 : -1;
    const int order = strverscmp(a->text, b->text);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* By `weight_of`, or without it by `key`. */
static json_t *sort_rows(const json_t *rows, double (*weight_of)(const json_t *row),
                         const char *key)
{
    const size_t total = json_array_size(rows);
    struct weighed_row *order = calloc(total + 1, sizeof *order);
    if (!order)
        return NULL;
    for (size_t i = 0; i < total; i++) {
        const json_t *row = json_array_get(rows, i), *value = key ? field_get(row, key) : NULL;
        const double weight = weight_of ? weight_of(row)
                              : value   ? json_number_value(value) + json_is_true(value)
                                        : -INFINITY;
        order[i] = (struct weighed_row){weight, key ? field_text(row, key) : "", i};
    }
    qsort(order, total, sizeof *order, heaviest_first);
    json_t *sorted = json_array();
    for (size_t i = 0; i < total; i++)
        sorted = array_with(sorted, json_incref(json_array_get(rows, order[i].index)));
    free(order);
    return sorted;
}

json_t *table_sort_rows(const json_t *rows, double (*weight_of)(const json_t *row))
{
    return sort_rows(rows, weight_of, NULL);
}

json_t *table_sort_by_key(const json_t *rows, const char *key)
{
    return sort_rows(rows, NULL, key);
}
