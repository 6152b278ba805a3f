#include "client/aggctl/views/summary_screen.h"

#include "aggregatord/analysis/views/json.h"
#include "client/aggctl/text/prose.h"
#include "client/aggctl/text/table.h"
#include "client/aggctl/views/paths.h"
#include "client/aggctl/views/summary.h"
#include "client/aggctl/views/view.h"

#include <stdlib.h>

enum {
    SCREEN_LINES = 24, /* or more, if the terminal has them */
    LINES_OF_RUN = 2,  /* that `aggctl run` adds to the summary */
    FUNCTIONS_IN_A_LINE = 3,
};

/* From roomy to terse; the first layout that fits the screen is taken. */
static const struct layout {
    size_t functions; /* rows; 0 puts them in a line */
    size_t programs;
    unsigned spare; /* see summary_print_figures */
    bool brief_findings;
} layouts[] = {
    {5, 8, 0, false}, {4, 6, 0, false}, {3, 5, 0, false}, {0, 4, 0, false}, {0, 3, 0, false},
    {0, 3, 1, false}, {0, 3, 1, true},  {0, 3, 2, true},  {0, 3, 3, true},  {0, 3, 4, true},
};

static void print_top(FILE *out, const char *view, const json_t *rows, size_t limit)
{
    const struct view_columns columns = view_table_columns(view_named(view));
    fputc('\n', out);
    const size_t left =
        json_array_size(rows) - table_print(out, &(struct table){columns.of, rows, limit, false});
    if (left)
        fprintf(out, "  and %zu more: --view %s\n", left, view);
}

static void print_function_line(FILE *out, const json_t *functions)
{
    struct prose line = {""};
    for (size_t i = 0; i < json_array_size(functions) && i < FUNCTIONS_IN_A_LINE; i++) {
        const json_t *row = json_array_get(functions, i);
        prose_append(&line, "%s%s %s", i ? ", " : "", field_show(row, "name", UNIT_TEXT).text,
                     field_show(row, "mpi_time_pct", UNIT_PERCENT).text);
    }
    prose_print(out, "  Of MPI time   ", line.text);
}

/* A screen has room for one table, so beside programs or runs the functions get a line. */
static void print_functions(FILE *out, const json_t *report, const json_t *functions, size_t rows)
{
    if (rows == 0 || json_array_size(field_get(report, "programs")) > 1 ||
        json_array_size(field_get(report, "run_list")) > 1)
        print_function_line(out, functions);
    else
        print_top(out, "functions", functions, rows);
}

static int print_tables(FILE *out, const json_t *report, const struct layout *layout)
{
    /* MPI_Init and MPI_Finalize are outside MPI time, and would lead the list of a short run. */
    const json_t *functions = field_get(report, "functions");
    json_t *counted = json_array();
    for (size_t i = 0; i < json_array_size(functions); i++)
        if (field_get(json_array_get(functions, i), "mpi_time_pct"))
            counted = array_with(counted, json_incref(json_array_get(functions, i)));
    const int result = counted ? 0 : -1;
    if (json_array_size(counted) > 0)
        print_functions(out, report, counted, layout->functions);
    json_decref(counted);

    const json_t *programs = field_get(report, "programs");
    if (json_array_size(programs) > 1)
        print_top(out, "programs", programs, layout->programs);
    return result;
}

static void print_lesser_costs(FILE *out, const json_t *report, bool brief)
{
    const json_t *findings = field_get(report, "findings");
    const size_t count = json_array_size(findings), first = summary_findings_in_verdict(report);
    if (count == first)
        return;
    struct prose line = {""};
    for (size_t i = first; i < (brief ? first + 1 : count); i++) {
        const json_t *finding = json_array_get(findings, i);
        const char *key = field_get(finding, "cause") ? "cause" : "kind";
        prose_append(&line, "%s%s", i > first ? ", " : "",
                     field_show(finding, key, UNIT_TEXT).text);
        if (field_get(finding, "cost_s"))
            prose_append(&line, " (%s)", field_show(finding, "cost_s", UNIT_SECONDS).text);
    }
    if (brief && count > first + 1)
        prose_append(&line, " and %zu more", count - first - 1);
    prose_append(&line, "; see --view findings.");
    prose_print(out, "Also: ", line.text);
}

static int print_as(FILE *out, const struct style *style, const json_t *report, uint64_t limit,
                    const struct layout *layout)
{
    summary_print_figures(out, style, report, layout->spare);
    const int result = print_tables(out, report, layout);
    summary_print_runs(out, report, limit);
    summary_print_verdict(out, report);
    if (layout->spare == 0)
        paths_print_costliest(out, "", report);
    print_lesser_costs(out, report, layout->brief_findings);
    return result;
}

/* SIZE_MAX for lack of memory. */
static size_t lines_of(const struct style *style, const json_t *report, uint64_t limit,
                       const struct layout *layout)
{
    char *text = NULL;
    size_t size = 0, lines = 0;
    FILE *draft = open_memstream(&text, &size);
    if (!draft)
        return SIZE_MAX;
    summary_print_heading(draft, report);
    const int printed = print_as(draft, style, report, limit, layout);
    const bool whole = fclose(draft) == 0 && printed == 0;
    for (size_t i = 0; i < size; i++)
        lines += text[i] == '\n';
    free(text);
    return whole ? lines : SIZE_MAX;
}

int summary_screen_print(FILE *out, const json_t *report, uint64_t limit)
{
    const struct style style = style_of(out);
    const size_t room = style.screen_lines > SCREEN_LINES ? style.screen_lines : SCREEN_LINES;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (lines_of(&style, report, limit, &layouts[i]) <= room - LINES_OF_RUN)
            return print_as(out, &style, report, limit, &layouts[i]);
    /* No layout fits, so the reader has to scroll anyway, and gets the fullest. */
    return print_as(out, &style, report, limit, layouts);
}
