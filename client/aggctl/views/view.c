#include "client/aggctl/views/view.h"

#include "client/aggctl/text/choice.h"
#include "client/aggctl/text/csv.h"
#include "client/aggctl/views/hotspots.h"
#include "client/aggctl/views/paths.h"
#include "client/aggctl/views/summary.h"
#include "client/aggctl/views/summary_screen.h"
#include "client/aggctl/views/view_table.h"
#include "common/units.h"

#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMNS = 64 };

static const struct view_table all_tables = {"all", .request = "all"};

const struct view_table *view_find(const char *name, struct error *err)
{
    const struct view_tables tables = view_tables_in_text();
    struct named_table choices[VIEW_TABLES_MOST + 1];
    memcpy(choices, tables.rows, sizeof tables.rows);
    choices[tables.count] = (struct named_table){all_tables.name, &all_tables};
    const struct named_table *found =
        choice_find(choices, tables.count + 1, sizeof *choices, "view", name, err);
    return found ? found->table : NULL;
}

bool view_list_has(const struct view_list *list, const struct view_table *table)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->tables[i] == table)
            return true;
    return false;
}

int view_list_parse(struct view_list *list, const char *names, struct error *err)
{
    char *copy = strdup(names);
    int result = copy ? 0 : error_set(err, "out of memory");
    list->count = 0;
    for (char *rest = copy; result == 0 && rest;) {
        const struct view_table *table = view_find(strsep(&rest, ","), err);
        if (!table)
            result = -1;
        else if (!view_list_has(list, table))
            list->tables[list->count++] = table;
    }
    free(copy);
    return result;
}

const struct view_table *view_named(const char *name)
{
    return view_find(name, &(struct error){""});
}

struct prose view_help(void)
{
    const struct view_tables tables = view_tables_in_text();
    struct prose help = {""};
    prose_append(&help, "%s (default)", tables.rows[0].name);
    for (size_t i = 1; i < tables.count; i++) {
        const char *line = strrchr(help.text, '\n'), *name = tables.rows[i].name;
        const bool fits = strlen(line ? line : help.text) + strlen(name) < HELP_COLUMNS;
        prose_append(&help, ",%s%s", fits ? " " : "\n", name);
    }
    prose_append(&help, " or %s", all_tables.name);
    return help;
}

const char *view_parameter(const struct view_table *table)
{
    return table->request ? table->request : view_of_table(table)->name;
}

static bool is_kept_by_region(const struct view_table *table)
{
    return table == &all_tables || !(table->whole_run_only || view_of_table(table)->whole_run_only);
}

int view_check_region(const struct view_table *table, struct error *err)
{
    return is_kept_by_region(table)
               ? 0
               : error_set(err, "the view '%s' is not kept by region; leave out --region",
                           table->name);
}

static bool is_part_of_all(const struct view_table *table, const json_t *report)
{
    return !view_of_table(table)->is_binned &&
           (is_kept_by_region(table) || !field_get(report, "coverage.region"));
}

static int print_with_parts(FILE *out, const struct view_table *table, json_t *report,
                            uint64_t limit)
{
    if (table->text.if_null && !field_get(report, view_table_key(table)))
        fprintf(out, "\n%s\n", table->text.if_null);
    int result = view_table_print(out, table, report, limit);
    for (const struct view_table *part = table->text.parts; part && part->name; part++)
        result |= view_table_print(out, part, report, limit);
    return result;
}

static int print_named(FILE *out, const char *name, json_t *report, uint64_t limit)
{
    return print_with_parts(out, view_named(name), report, limit);
}

static int print_findings(FILE *out, json_t *report, uint64_t limit)
{
    (void)limit;
    summary_print_findings(out, report);
    paths_print_costliest(out, "\n", report);
    return 0;
}

static int print_hang(FILE *out, json_t *report, uint64_t limit)
{
    if (!field_get(report, "hang")) {
        fputs("\nThe run does not look hung. --view ranks shows the call that each rank is in.\n",
              out);
        return 0;
    }
    const int result = print_named(out, "hang", report, limit);
    paths_print_of_hang(out, report, limit);
    summary_print_verdict(out, report);
    return result;
}

static int print_summary(FILE *out, json_t *report, uint64_t limit)
{
    if (!field_get(report, "hang"))
        return summary_screen_print(out, report, limit);
    const struct style style = style_of(out);
    summary_print_figures(out, &style, report, 0);
    summary_print_runs(out, report, limit);
    const int result = print_hang(out, report, limit);
    summary_print_lesser_findings(out, report);
    return result;
}

static int print_interconnects(FILE *out, json_t *report, uint64_t limit)
{
    static const char *const tables[] = {"interconnects", "node-interconnects", "settings"};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        if (print_named(out, tables[i], report, limit) != 0)
            return -1;
    summary_print_interconnect(out, report);
    return 0;
}

/* Whether the sums say more than that the one node or program talks to itself. */
static bool has_several_ends(const json_t *report, const char *key)
{
    const json_t *rows = field_get(report, key), *first = json_array_get(rows, 0);
    return json_array_size(rows) > 1 ||
           strcmp(field_text(first, "from"), field_text(first, "to")) != 0;
}

static int print_peers(FILE *out, json_t *report, uint64_t limit)
{
    if (print_named(out, "peers", report, limit) != 0 ||
        (has_several_ends(report, "node_peers") &&
         print_named(out, "node-peers", report, limit) != 0))
        return -1;
    return has_several_ends(report, "program_peers")
               ? print_named(out, "program-peers", report, limit)
               : 0;
}

static int print_paths(FILE *out, json_t *report, uint64_t limit)
{
    enum { ROWS_FOR_EACH_IN_FULL = 10 };
    const int result = print_named(out, "paths", report, limit);
    paths_print_in_full(out, report, (limit + ROWS_FOR_EACH_IN_FULL - 1) / ROWS_FOR_EACH_IN_FULL);
    return result;
}

static int print_all(FILE *out, json_t *report, uint64_t limit)
{
    const struct style style = style_of(out);
    summary_print_figures(out, &style, report, 0);
    const struct view_tables tables = view_tables_in_text();
    for (size_t i = 0; i < tables.count; i++) {
        const struct view_table *table = tables.rows[i].table;
        if (table->text.caption && is_part_of_all(table, report) &&
            view_table_print(out, table, report, limit) != 0)
            return -1;
    }
    if (hotspots_print_any(out, report, limit) != 0 ||
        print_named(out, "counters", report, limit) != 0)
        return -1;
    summary_print_interconnect(out, report);
    summary_print_runs(out, report, limit);
    summary_print_verdict(out, report);
    summary_print_lesser_findings(out, report);
    return 0;
}

static int print_text(FILE *out, const struct view_table *table, json_t *report, uint64_t limit)
{
    /* Views whose text needs more than their description gives. */
    static const struct {
        const char *name;
        int (*print)(FILE *out, json_t *report, uint64_t limit);
    } printers[] = {
        {"summary", print_summary},   {"findings", print_findings},
        {"hotspots", hotspots_print}, {"interconnects", print_interconnects},
        {"peers", print_peers},       {"hang", print_hang},
        {"paths", print_paths},       {"all", print_all},
    };
    for (size_t i = 0; i < sizeof printers / sizeof *printers; i++)
        if (strcmp(table->name, printers[i].name) == 0)
            return printers[i].print(out, report, limit);
    return print_with_parts(out, table, report, limit);
}

static int print_csv(FILE *out, const struct view_list *chosen, json_t *report)
{
    const bool all = view_list_has(chosen, &all_tables), is_long = all || chosen->count > 1;
    if (is_long)
        csv_print_long_header(out);
    const struct view_tables tables = view_tables_in_text();
    for (size_t i = 0; i < tables.count; i++) {
        const struct view_table *table = tables.rows[i].table;
        if (!view_list_has(chosen, table) && !(all && is_part_of_all(table, report)))
            continue;
        const struct view_columns columns = view_table_columns(table);
        json_t *rows = view_table_rows(table, report);
        if (!rows)
            return -1;
        if (is_long)
            csv_print_long(out, table->name, columns.of, rows);
        else
            csv_print(out, columns.of, rows);
        json_decref(rows);
    }
    return 0;
}

/* `key` counts the ranks that have the tables. */
static int note_lacking(json_t *report, const char *key, const char *tables)
{
    const uint64_t known = field_count(report, key);
    const uint64_t selected = field_count(report, "coverage.ranks_selected");
    if (!field_get(report, key) || known >= selected)
        return 0;
    return json_array_append_new(field_get(report, "notes"),
                                 json_sprintf("%s are known for only %s of %s ranks.", tables,
                                              units_count(known).text, units_count(selected).text));
}

int view_list_print(FILE *out, const struct view_list *list, json_t *report, enum format format,
                    uint64_t limit, struct error *err)
{
    if (format == FORMAT_JSON)
        return format_print_json(out, report, err);
    if (note_lacking(report, "breakdown_ranks", "Call sites, sizes and communicators") != 0 ||
        (view_list_has(list, view_named("paths")) &&
         (note_lacking(report, "path_ranks", "Call paths") != 0 ||
          (field_count(report, "stack_ranks") &&
           note_lacking(report, "stack_ranks", "The paths of compute") != 0))))
        return error_set(err, "out of memory");
    if (format != FORMAT_TEXT)
        csv_log_sentences(field_get(report, "notes"));
    if (format == FORMAT_FOLDED) {
        paths_print_folded(out, report);
        return 0;
    }
    int result = format == FORMAT_CSV ? print_csv(out, list, report) : 0;
    if (format == FORMAT_TEXT)
        summary_print_heading(out, report);
    for (size_t i = 0; format == FORMAT_TEXT && i < list->count; i++)
        result |= print_text(out, list->tables[i], report, limit);
    return result == 0 ? 0 : error_set(err, "out of memory");
}

int view_print(FILE *out, const struct view_table *table, json_t *report, enum format format,
               uint64_t limit, struct error *err)
{
    return view_list_print(out, &(struct view_list){1, {table}}, report, format, limit, err);
}
