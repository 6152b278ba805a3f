#include "client/aggctl/top/screen.h"

#include "client/aggctl/text/chart.h"
#include "client/aggctl/text/csv.h"
#include "client/aggctl/text/prose.h"
#include "client/aggctl/views/summary.h"
#include "client/aggctl/views/text_cells.h"
#include "common/units.h"

#include <string.h>
#include <time.h>

enum { LABEL_COLUMNS = 16, CHART_COLUMNS = 60, KEY_COLUMNS = 22, HANG_GROUPS = 4, NOTES = 2 };

// clang-format off
static const struct column running_text[] = {
    {"mark", "", UNIT_FIGURE, SHOW_IF_KNOWN},
    {"job", "Job", UNIT_ID, SHOW_ALWAYS},
    {"run", "Run", UNIT_NUMBER, SHOW_ALWAYS},
    {"world_size", "Ranks", UNIT_COUNT, SHOW_ALWAYS},
    {"ranks_seen", "Reported", UNIT_COUNT, SHOW_IF_UNLIKE_PREVIOUS},
    {"wall_s", "Wall", UNIT_SECONDS, SHOW_ALWAYS},
    {"mpi_pct", "In MPI", UNIT_PERCENT, SHOW_ALWAYS},
    {"load_balance", "Balance", UNIT_RATIO, SHOW_ALWAYS},
    {"user", "User", UNIT_TEXT, SHOW_ALWAYS},
    {"programs", "Programs", UNIT_TEXT, SHOW_ALWAYS},
    {"nodes", "Nodes", UNIT_COUNT, SHOW_ALWAYS},
    {"label", "Label", UNIT_TEXT, SHOW_IF_KNOWN},
    {0},
};

static const struct column rank_text[] = {
    {"mark", "", UNIT_FIGURE, SHOW_IF_KNOWN},
    {"rank", "Rank", UNIT_NUMBER, SHOW_ALWAYS},
    {"node", "Node", UNIT_TEXT, SHOW_ALWAYS},
    {"doing", "Now", UNIT_ID, SHOW_ALWAYS},
    {"in_call_s", "For", UNIT_SECONDS, SHOW_ALWAYS},
    {"recent_mpi_pct", "MPI lately", UNIT_PERCENT, SHOW_ALWAYS},
    {"mpi_pct", "Since start", UNIT_PERCENT, SHOW_ALWAYS},
    {"program", "Program", UNIT_TEXT, SHOW_IF_VARIED},
    {0},
};

static const struct column rank_fields[] = {
    {.key = "time_unix_s"}, {.key = "job"}, {.key = "run"}, {.key = "rank"}, {.key = "node"},
    {.key = "program"}, {.key = "state"}, {.key = "doing"}, {.key = "in_call_s"}, {.key = "odd"},
    {.key = "recent_s"}, {.key = "recent_mpi_pct"}, {.key = "wall_s"}, {.key = "mpi_s"},
    {.key = "mpi_pct"}, {0},
};

static const struct column running_fields[] = {
    {.key = "time_unix_s"}, {.key = "job"}, {.key = "run"}, {.key = "user"}, {.key = "programs"},
    {.key = "label"}, {.key = "world_size"}, {.key = "ranks_seen"}, {.key = "nodes"},
    {.key = "wall_s"}, {.key = "mpi_pct"}, {.key = "load_balance"}, {0},
};
// clang-format on

bool screen_is_of_jobs(const struct screen *screen)
{
    return field_get(screen->document, "jobs") != NULL;
}

int screen_sort(struct screen *screen, enum rank_order order)
{
    json_decref(screen->rows);
    screen->order = order;
    screen->rows = screen_is_of_jobs(screen)
                       ? json_incref(field_get(screen->document, "jobs"))
                       : rates_sorted(field_get(screen->document, "ranks"), order);
    return screen->rows ? 0 : -1;
}

/* The selection follows its job while other jobs start and end. */
static void follow_chosen(struct screen *screen, const json_t *jobs)
{
    const json_t *chosen = json_array_get(screen->rows, screen->chosen);
    for (size_t i = 0; i < json_array_size(jobs); i++)
        if (json_equal(field_get(chosen, "job"), field_get(json_array_get(jobs, i), "job")) &&
            json_equal(field_get(chosen, "run"), field_get(json_array_get(jobs, i), "run")))
            screen->chosen = i;
}

int screen_update(struct screen *screen, json_t *document)
{
    follow_chosen(screen, field_get(document, "jobs"));
    json_decref(screen->document);
    screen->document = document;
    if (json_object_set_new(document, "time_unix_s", json_integer(time(NULL))) != 0 ||
        (!screen_is_of_jobs(screen) && rates_update(&screen->rates, document) != 0))
        return -1;
    return screen_sort(screen, screen->order);
}

void screen_release(struct screen *screen)
{
    json_decref(screen->document);
    json_decref(screen->rows);
    rates_release(&screen->rates);
    *screen = (struct screen){0};
}

static void print_title(FILE *out, const struct style *style, enum colour colour, const char *text)
{
    fputs(style_colour(style, colour), out);
    prose_print_line(out, style->columns, "", text);
    fputs(style_colour(style, COLOUR_PLAIN), out);
}

static void print_jobs_head(FILE *out, const struct screen *screen, const struct style *style)
{
    const size_t runs = json_array_size(screen->rows);
    uint64_t ranks = 0;
    for (size_t i = 0; i < runs; i++)
        ranks += field_count(json_array_get(screen->rows, i), "world_size");
    struct prose line = {""};
    if (runs)
        prose_append(&line, "%s running, with %s rank%s; figures are since each one's start",
                     units_count(runs).text, units_count(ranks).text, plural(ranks));
    print_title(out, style, COLOUR_STRONG,
                runs ? line.text : "No job is running. 'aggctl jobs' lists those that have ended.");
}

static void print_figures(FILE *out, const json_t *report, const struct style *style)
{
    struct prose doing = {""}, share = {""};
    const json_t *counts = field_get(report, "doing");
    for (size_t i = 0; i < json_array_size(counts); i++) {
        const json_t *count = json_array_get(counts, i);
        const char *what = field_text(count, "doing");
        prose_append(&doing, "%s%s %s%s", i ? ", " : "",
                     field_show(count, "ranks", UNIT_COUNT).text,
                     strncmp(what, "MPI", strlen("MPI")) == 0 ? "in " : "", what);
    }
    prose_print_line(out, style->columns, "  Ranks now     ", doing.text);
    if (field_get(report, "recent_s"))
        prose_append(&share, "%s in the last %s, ",
                     field_show(report, "recent_mpi_pct", UNIT_PERCENT).text,
                     field_show(report, "recent_s", UNIT_SECONDS).text);
    prose_append(&share, "%s in all %s", field_show(report, "mpi_pct", UNIT_PERCENT).text,
                 field_show(report, "coverage.covered_s", UNIT_SECONDS).text);
    prose_print_line(out, style->columns, "  In MPI        ", share.text);
}

static void print_charts(FILE *out, const struct screen *screen, const struct style *style)
{
    if (!style->charts || style->columns < LABEL_COLUMNS + 2 * KEY_COLUMNS)
        return;
    const size_t left = style->columns - LABEL_COLUMNS - KEY_COLUMNS;
    const size_t room = left < CHART_COLUMNS ? left : CHART_COLUMNS;
    const json_t *history = screen->rates.history, *ranks = field_get(screen->document, "ranks");
    const size_t refreshes = json_array_size(history);
    if (!field_get(screen->document, "recent_s"))
        return;
    fputs("  MPI by time   ", out);
    chart_sparkline(out, style, &(struct series){history, "recent_mpi_pct", 100, COLOUR_MPI},
                    refreshes < room ? refreshes : room);
    fputs("  0 to 100%\n  Work by rank  ", out);
    chart_sparkline(out, style, &(struct series){ranks, "recent_compute_pct", 100, COLOUR_COMPUTE},
                    chart_width(ranks, room));
    fputs("  outside MPI lately\n", out);
}

static int print_hang(FILE *out, const json_t *report, const struct style *style, bool brief)
{
    struct prose line = {""};
    const bool unsure = json_is_true(field_get(report, "hang.may_be_transfer"));
    prose_append(&line, "%s%s for %s",
                 strcmp(field_text(report, "state"), "running") == 0 ? "LOOKS HUNG" : "Was hung",
                 unsure ? ", or in one long transfer," : ": no progress",
                 field_show(report, "hang.stalled_s", UNIT_SECONDS).text);
    if (*field_text(report, "hang.odd_ranks"))
        prose_append(&line, "; '->' marks the odd ones out: %s",
                     field_text(report, "hang.odd_ranks"));
    fputs(brief ? "" : "\n", out);
    print_title(out, style, COLOUR_ALARM, line.text);
    if (brief)
        return 0;
    const json_t *groups = field_get(report, "hang.groups");
    for (size_t i = 0; i < json_array_size(groups) && i < HANG_GROUPS; i++)
        if (text_cells_add(json_array_get(groups, i), hang_text) != 0)
            return -1;
    const struct table table = {hang_text, groups, HANG_GROUPS, false};
    const size_t left = json_array_size(groups) - table_print_as(out, &table, style);
    if (left)
        fprintf(out, "  and %zu more: aggctl query --view hang\n", left);
    return 0;
}

static void print_notes(FILE *out, const json_t *report, const struct style *style, bool brief)
{
    const json_t *notes = field_get(report, "notes");
    for (size_t i = 0; i < json_array_size(notes) && (!brief || i < NOTES); i++)
        if (json_is_string(json_array_get(notes, i)))
            (brief ? prose_print_line : prose_print_within)(
                out, style->columns, "Note: ", json_string_value(json_array_get(notes, i)));
}

int screen_print_head(FILE *out, const struct screen *screen, const struct style *style, bool brief)
{
    if (screen_is_of_jobs(screen)) {
        print_jobs_head(out, screen, style);
        return 0;
    }
    print_title(out, style, COLOUR_STRONG, summary_title(screen->document).text);
    print_notes(out, screen->document, style, brief);
    print_figures(out, screen->document, style);
    if (!brief)
        print_charts(out, screen, style);
    return field_get(screen->document, "hang") ? print_hang(out, screen->document, style, brief)
                                               : 0;
}

int screen_print_rows(FILE *out, const struct screen *screen, const struct style *style,
                      size_t count, bool marks_chosen)
{
    const bool of_jobs = screen_is_of_jobs(screen);
    json_t *shown = json_array();
    int result = shown ? 0 : -1;
    bool has_marks = false;
    for (size_t i = screen->first; i < json_array_size(screen->rows) && i - screen->first < count;
         i++) {
        json_t *row = json_copy(json_array_get(screen->rows, i));
        const bool marked =
            of_jobs ? marks_chosen && i == screen->chosen : json_is_true(field_get(row, "odd"));
        has_marks |= marked;
        if (!json_equal(field_get(row, "doing"), field_get(row, "in_call")))
            json_object_del(row, "in_call_s");
        if (json_array_append_new(shown, row) != 0 ||
            json_object_set_new(row, "mark", json_string(marked ? "->" : " ")) != 0)
            result = -1;
    }
    const struct column *columns = of_jobs ? running_text : rank_text;
    if (result == 0 && json_array_size(shown) > 0)
        table_print_as(out, &(struct table){.columns = columns + !has_marks, .rows = shown}, style);
    json_decref(shown);
    return result;
}

struct prose screen_extent(const struct screen *screen, size_t count)
{
    static const char *const orders[] = {[ORDER_TROUBLE] = "least MPI first",
                                         [ORDER_MPI] = "most MPI first",
                                         [ORDER_RANK] = "in rank order"};
    const size_t total = json_array_size(screen->rows);
    struct prose text = {""};
    if (total == 0)
        return text;
    if (count < total)
        prose_append(&text, "%s-%s of ", units_count(screen->first + 1).text,
                     units_count(screen->first + count).text);
    const bool of_jobs = screen_is_of_jobs(screen);
    prose_append(&text, "%s %s%s, %s", units_count(total).text, of_jobs ? "run" : "rank",
                 plural(total), of_jobs ? "largest first" : orders[screen->order]);
    return text;
}

void screen_print_csv(FILE *out, const struct screen *screen, bool with_header)
{
    static const char *const shared[] = {"time_unix_s", "job", "run"};
    const struct column *columns = screen_is_of_jobs(screen) ? running_fields : rank_fields;
    if (with_header)
        csv_print_header(out, columns);
    for (size_t i = 0; i < json_array_size(screen->rows); i++) {
        json_t *row = json_array_get(screen->rows, i);
        for (size_t k = 0; k < sizeof shared / sizeof *shared; k++)
            if (field_get(screen->document, shared[k]))
                json_object_set(row, shared[k], field_get(screen->document, shared[k]));
        csv_print_row(out, columns, row);
    }
}
