/* compare_text.c - all tables share one grid, so that a side is one column down the page. Sides
 * that do not fit beside A get another grid. */
#include "aggregatord/analysis/compare/tables.h"
#include "client/aggctl/text/prose.h"
#include "client/aggctl/text/table.h"
#include "client/aggctl/views/compare_print.h"

#include <math.h>
#include <string.h>

enum {
    SIDES_BESIDE_BASE = 3,
    VALUE_COLUMNS = 11,
    CHANGE_COLUMNS = 8,
    NARROWEST_LABEL = 32,
    WIDEST_LABEL = 42,
    INDENT = 2,
};

struct grid {
    FILE *out;
    const json_t *comparison;
    size_t first, end; /* the sides beside A */
    size_t label_columns, value_columns;
    const char *heading_key; /* of a side */
    uint64_t limit;
};

/* A grid has A, and then the sides from `first`. */
static size_t next_side(size_t side, size_t first)
{
    return side == 0 ? first : side + 1;
}

static struct shown signed_seconds(const json_t *value)
{
    struct shown shown = {""};
    snprintf(shown.text, sizeof shown.text, "%s%.32s", json_number_value(value) > 0 ? "+" : "",
             value_show(value, UNIT_SECONDS).text);
    return shown;
}

/* Shares change by points, and amounts by a percentage or, once doubled, by a factor. */
static struct shown change_in(const json_t *row, size_t side, enum unit unit)
{
    const json_t *difference = json_array_get(field_get(row, "differences"), side);
    const json_t *ratio = json_array_get(field_get(row, "ratios"), side);
    const double factor = json_number_value(ratio);
    struct shown shown = {""};
    if (!json_is_number(difference))
        return shown;
    if (json_number_value(difference) == 0 || unit == UNIT_PERCENT || unit == UNIT_RATIO)
        snprintf(shown.text, sizeof shown.text, "%+.*f", unit == UNIT_RATIO ? 2 : 1,
                 json_number_value(difference));
    else if (!json_is_number(ratio))
        snprintf(shown.text, sizeof shown.text, "new");
    else if (factor < 2)
        snprintf(shown.text, sizeof shown.text, "%+.*f%%", fabs(factor - 1) < 0.1,
                 100 * (factor - 1));
    else if (factor < 1000)
        snprintf(shown.text, sizeof shown.text, "x%.*f", factor < 100, factor);
    else
        snprintf(shown.text, sizeof shown.text, ">x999");
    const bool rounds_to_nothing = !shown.text[strspn(shown.text, "+-0.%")];
    return rounds_to_nothing ? (struct shown){"="} : shown;
}

static struct shown value_in(const json_t *row, size_t side, enum unit unit)
{
    const json_t *value = json_array_get(field_get(row, "values"), side);
    struct shown shown = value_show(value, unit);
    if (strlen(shown.text) >= VALUE_COLUMNS)
        snprintf(shown.text, sizeof shown.text, "%.3g", json_number_value(value));
    return shown;
}

static void add_label(struct prose *line, const struct grid *grid, size_t indent, const char *label)
{
    prose_append(line, "%*s%s%*s", (int)indent, "", label,
                 (int)(grid->label_columns - indent - prose_width(label)), "");
}

static void add_cell(struct prose *line, const struct grid *grid, const char *value,
                     const char *change)
{
    prose_append(line, "%*s%s", (int)(grid->value_columns - prose_width(value)), "", value);
    if (change)
        prose_append(line, "%*s", CHANGE_COLUMNS, change);
}

static void print_line(const struct grid *grid, const struct prose *line)
{
    size_t length = strlen(line->text);
    while (length > 0 && line->text[length - 1] == ' ')
        length--;
    fprintf(grid->out, "%.*s\n", (int)length, line->text);
}

static struct shown side_text(const json_t *comparison, size_t side, const char *key)
{
    return field_show(json_array_get(field_get(comparison, "sides"), side), key, UNIT_TEXT);
}

static void print_heading(const struct grid *grid)
{
    struct prose line = {"\n"};
    add_label(&line, grid, 0, "");
    add_cell(&line, grid, side_text(grid->comparison, 0, grid->heading_key).text, NULL);
    for (size_t s = grid->first; s < grid->end; s++)
        add_cell(&line, grid, side_text(grid->comparison, s, grid->heading_key).text, "change");
    print_line(grid, &line);
}

/* The names give way, so that the figure's own label stays whole. */
static struct prose label_of(const struct grid *grid, const struct compare_table *table,
                             const json_t *row, const struct compare_figure *figure)
{
    struct prose label = {""};
    const char *own = figure->text_label ? figure->text_label : figure->label;
    const bool named = field_get(row, "name") || !*own;
    if (named)
        prose_append(&label, "%s", field_show(row, "name", UNIT_TEXT).text);
    if (table->text.joint)
        prose_append(&label, "%s%s", table->text.joint, field_show(row, "detail", UNIT_TEXT).text);
    prose_shorten(label.text, grid->label_columns - INDENT - (*own ? strlen(own) + 1 : 0));
    if (*own)
        prose_append(&label, "%s%s", named ? " " : "", own);
    return label;
}

static bool is_compared(const struct grid *grid, const json_t *row)
{
    for (size_t s = grid->first; s < grid->end; s++)
        if (json_is_number(json_array_get(field_get(row, "differences"), s)))
            return true;
    return false;
}

/* The largest magnitude among the grid's sides; NaN if none has a value. */
static double amount_in(const struct grid *grid, const json_t *row)
{
    double most = NAN;
    for (size_t s = 0; s < grid->end; s = next_side(s, grid->first)) {
        const json_t *value = json_array_get(field_get(row, "values"), s);
        most = json_is_number(value) ? fmax(most, fabs(json_number_value(value))) : most;
    }
    return most;
}

static bool spans_nodes(const struct grid *grid)
{
    const json_t *sides = field_get(grid->comparison, "sides");
    for (size_t s = 0; s < grid->end; s = next_side(s, grid->first))
        if (field_count(json_array_get(sides, s), "coverage.nodes") > 1)
            return true;
    return false;
}

/* Between nodes, a zero is news: a port or a node sat idle. */
static bool is_shown(const struct grid *grid, const json_t *row,
                     const struct compare_figure *figure)
{
    const double amount = amount_in(grid, row);
    if (amount == 0 && !spans_nodes(grid))
        return false;
    return figure->presence == SHOW_ALWAYS || (figure->presence == SHOW_IF_NONZERO && amount > 0) ||
           (figure->presence == SHOW_IF_KNOWN && is_compared(grid, row));
}

static void print_row(const struct grid *grid, const struct compare_table *table, const json_t *row,
                      const struct compare_figure *figure)
{
    struct prose line = {""};
    add_label(&line, grid, INDENT, label_of(grid, table, row, figure).text);
    add_cell(&line, grid, value_in(row, 0, figure->unit).text, NULL);
    for (size_t s = grid->first; s < grid->end; s++)
        add_cell(&line, grid, value_in(row, s, figure->unit).text,
                 change_in(row, s, figure->unit).text);
    print_line(grid, &line);
}

static size_t count_items(const json_t *comparison, const char *table)
{
    const json_t *rows = field_get(comparison, table);
    const json_t *first = field_get(json_array_get(rows, 0), "figure");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_equal(field_get(json_array_get(rows, i), "figure"), first))
            count++;
    return count;
}

static const json_t *change_of_side(const struct grid *grid, size_t side)
{
    return json_array_get(field_get(grid->comparison, "changes"), side - 1);
}

static bool has_basis(const struct grid *grid)
{
    for (size_t s = grid->first; s < grid->end; s++)
        if (field_get(change_of_side(grid, s), "basis"))
            return true;
    return false;
}

/* An item has a row for each of the table's figures, in their order. */
static void print_table(const struct grid *grid, const struct compare_table *table)
{
    const size_t items = count_items(grid->comparison, table->key);
    if (items == 0 || (table->for_equal_work && !has_basis(grid)) ||
        (table->text.needs_nodes && !spans_nodes(grid)) ||
        (table->text.only_with &&
         count_items(grid->comparison, table->text.only_with) < table->text.least))
        return;
    const json_t *rows = field_get(grid->comparison, table->key);
    const size_t figures = json_array_size(rows) / items;
    const uint64_t limit = grid->limit ? grid->limit : items;
    size_t wanted = 0, latest = SIZE_MAX;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const struct compare_figure *figure = &table->figures[i % figures];
        if (!is_shown(grid, json_array_get(rows, i), figure))
            continue;
        if (wanted == 0)
            fprintf(grid->out, "%s\n", table->text.title);
        wanted += i / figures != latest;
        latest = i / figures;
        if (wanted <= limit)
            print_row(grid, table, json_array_get(rows, i), figure);
    }
    table_print_remainder(grid->out, limit, wanted);
}

static bool has_part(const struct grid *grid, const char *key)
{
    for (size_t s = grid->first; s < grid->end; s++)
        if (json_number_value(field_get(change_of_side(grid, s), key)) != 0)
            return true;
    return false;
}

static void print_split(const struct grid *grid)
{
    static const struct {
        const char *key, *label;
        bool is_rare;
    } parts[] = {{"communication_s", "communication", false},
                 {"imbalance_s", "imbalance", false},
                 {"compute_s", "compute", false},
                 {"shared_core_s", "waiting for a core", true},
                 {"difference_s", "in all", false}};
    fputs("Change in time, for the first run's work\n", grid->out);
    for (size_t p = 0; p < sizeof parts / sizeof *parts; p++) {
        if (parts[p].is_rare && !has_part(grid, parts[p].key))
            continue;
        struct prose line = {""};
        add_label(&line, grid, INDENT, parts[p].label);
        add_cell(&line, grid, "", NULL);
        for (size_t s = grid->first; s < grid->end; s++)
            add_cell(&line, grid,
                     signed_seconds(field_get(change_of_side(grid, s), parts[p].key)).text, "");
        print_line(grid, &line);
    }
}

/* Names that would have to be cut give way to the sides' letters. */
static struct grid grid_from(FILE *out, const json_t *comparison, size_t first, uint64_t limit)
{
    const size_t left = json_array_size(field_get(comparison, "sides")) - first;
    const size_t beside = left < SIDES_BESIDE_BASE ? left : SIDES_BESIDE_BASE;
    const size_t room = PROSE_COLUMNS - beside * CHANGE_COLUMNS;
    size_t named = VALUE_COLUMNS;
    for (size_t s = 0; s < first + beside; s = next_side(s, first)) {
        const size_t width = 1 + prose_width(side_text(comparison, s, "name").text);
        named = width > named ? width : named;
    }
    const bool names_fit = NARROWEST_LABEL + (1 + beside) * named <= room;
    const size_t values = names_fit ? named : VALUE_COLUMNS, labels = room - (1 + beside) * values;
    return (struct grid){.out = out,
                         .comparison = comparison,
                         .first = first,
                         .end = first + beside,
                         .label_columns = labels < WIDEST_LABEL ? labels : WIDEST_LABEL,
                         .value_columns = values,
                         .heading_key = names_fit ? "name" : "side",
                         .limit = limit};
}

static void print_grid(FILE *out, const json_t *comparison, size_t first, uint64_t limit)
{
    const struct grid grid = grid_from(out, comparison, first, limit);
    print_heading(&grid);
    for (const struct compare_table *table = compare_tables; table->key; table++)
        print_table(&grid, table);
    if (has_basis(&grid))
        print_split(&grid);
}

static void print_settings(FILE *out, const json_t *comparison)
{
    const json_t *rows = field_get(comparison, "settings");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *values = field_get(json_array_get(rows, i), "values");
        struct prose line = {""};
        prose_append(&line, "%s", field_text(json_array_get(rows, i), "name"));
        for (size_t s = 0; s < json_array_size(values); s++) {
            const char *value = json_string_value(json_array_get(values, s));
            prose_append(&line, "%s %s %s", s ? ";" : ":", side_text(comparison, s, "name").text,
                         value ? value : "(not set)");
        }
        fputs(i ? "" : "\nChanged settings\n", out);
        prose_print(out, "  ", line.text);
    }
}

void compare_print_text(FILE *out, const json_t *comparison, uint64_t limit)
{
    static const struct column side_columns[] = {
        {"side", "side", UNIT_TEXT, SHOW_ALWAYS},
        {"job", "job", UNIT_ID, SHOW_ALWAYS},
        {"run", "run", UNIT_NUMBER, SHOW_ALWAYS},
        {"label", "label", UNIT_TEXT, SHOW_IF_KNOWN},
        {"state", "state", UNIT_TEXT, SHOW_ALWAYS},
        {"coverage.world_size", "ranks", UNIT_COUNT, SHOW_ALWAYS},
        {"coverage.nodes", "nodes", UNIT_COUNT, SHOW_ALWAYS},
        {"interconnect", "interconnect", UNIT_TEXT, SHOW_ALWAYS},
        {"coverage.cap", "cap", UNIT_TEXT, SHOW_IF_KNOWN},
        {"started_unix_s", "started", UNIT_DATE, SHOW_ALWAYS},
        {0},
    };
    const json_t *sides = field_get(comparison, "sides");
    table_print(out, &(struct table){.columns = side_columns, .rows = sides});
    for (size_t first = 1; first < json_array_size(sides); first += SIDES_BESIDE_BASE)
        print_grid(out, comparison, first, limit);
    print_settings(out, comparison);
    compare_print_scaling(out, comparison, limit);

    const json_t *notes = field_get(comparison, "notes");
    fputs(json_array_size(notes) ? "\n" : "", out);
    prose_print_each(out, "Note: ", notes);
    const json_t *changes = field_get(comparison, "changes");
    for (size_t i = 0; i < json_array_size(changes); i++) {
        fputc('\n', out);
        prose_print(out, "", field_text(json_array_get(changes, i), "verdict"));
    }
}
