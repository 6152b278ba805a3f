#include "client/aggctl/views/paths.h"

#include "client/aggctl/symbols/paths.h"
#include "client/aggctl/symbols/sites.h"
#include "client/aggctl/text/field.h"
#include "client/aggctl/text/prose.h"
#include "common/sentence.h"

#include <string.h>

/* With less in MPI, no path is worth a line of the summary. */
enum { NOTABLE_MPI_PCT = 10 };

void paths_print_in_full(FILE *out, const json_t *report, uint64_t limit)
{
    const json_t *paths = field_get(report, "paths");
    for (size_t p = 0; p < json_array_size(paths) && (!limit || p < limit); p++) {
        const json_t *path = json_array_get(paths, p);
        if (p == 0)
            fputs("\nThe longest in full; '<' reads 'called from':\n", out);
        fprintf(out, "  %s in %s\n", field_show(path, "time_s", UNIT_SECONDS).text,
                field_get(path, "function") ? field_show(path, "function", UNIT_TEXT).text
                                            : "compute");
        prose_print(out, "    ", field_show(path, "path", UNIT_TEXT).text);
    }
}

void paths_print_of_hang(FILE *out, const json_t *report, uint64_t limit)
{
    const json_t *groups = field_get(report, "hang.groups");
    const char *caption = "\nTheir call paths; '<' reads 'called from':\n";
    for (size_t g = 0; g < json_array_size(groups) && (!limit || g < limit); g++) {
        const json_t *group = json_array_get(groups, g);
        if (!field_get(group, "path"))
            continue;
        fprintf(out, "%s  Rank%s %s in %s\n", caption, plural(field_count(group, "ranks")),
                field_show(group, "rank_list", UNIT_TEXT).text,
                field_show(group, "function", UNIT_TEXT).text);
        prose_print(out, "    ", field_show(group, "path", UNIT_TEXT).text);
        caption = "";
    }
}

/* A semicolon would end the frame. */
static void print_name(FILE *out, const json_t *row, const char *key)
{
    struct shown name = field_show(row, key, UNIT_TEXT);
    for (char *semicolon; (semicolon = strchr(name.text, ';'));)
        *semicolon = ',';
    fputs(name.text, out);
}

static double microseconds_of(const json_t *row)
{
    return 1e6 * json_number_value(field_get(row, "time_s"));
}

void paths_print_folded(FILE *out, const json_t *report)
{
    const json_t *paths = field_get(report, "paths");
    for (size_t p = 0; p < json_array_size(paths); p++) {
        const json_t *path = json_array_get(paths, p), *frames = field_get(path, "frames");
        if (json_is_true(field_get(path, "is_cut")))
            fputs(PATHS_CUT ";", out);
        const size_t innermost = !field_get(path, "function");
        for (size_t f = json_array_size(frames); f-- > innermost; fputc(';', out))
            print_name(out, json_array_get(frames, f), "caller");
        print_name(out, path, "innermost");
        fprintf(out, " %.0f\n", microseconds_of(path));
    }
    if (field_count(report, "paths_left_out") && !field_get(report, "is_filtered"))
        fprintf(out, "(smaller paths) %.0f\n", microseconds_of(field_get(report, "paths_rest")));
}

bool paths_explain_verdict(const json_t *report)
{
    return field_get(json_array_get(field_get(report, "findings"), 0), "cost_s") &&
           json_number_value(field_get(report, "summary.mpi_pct")) >= NOTABLE_MPI_PCT;
}

void paths_add_costliest(json_t *report, json_t *answer)
{
    const bool is_named = answer && sites_resolve(answer, &(struct error){""}) == 0;
    json_t *path = NULL;
    size_t p;
    json_array_foreach(field_get(answer, "paths"), p, path)
        if (field_get(path, "function"))
            break;
    if (is_named && field_get(path, "function") && field_count(path, "samples"))
        json_object_set(report, "costliest_path", path);
}

void paths_print_costliest(FILE *out, const char *lead, const json_t *report)
{
    const json_t *path = field_get(report, "costliest_path");
    if (!path)
        return;
    struct prose line = {""};
    prose_append(&line, "The costliest of --view paths, with %s of MPI time: %s from %s",
                 field_show(path, "mpi_time_pct", UNIT_PERCENT).text,
                 field_show(path, "function", UNIT_TEXT).text,
                 field_show(path, "caller", UNIT_TEXT).text);
    if (field_get(path, "line")) {
        const struct shown file = field_show(path, "file", UNIT_TEXT);
        prose_append(&line, " (%s:%s)", basename(file.text),
                     field_show(path, "line", UNIT_NUMBER).text);
    }
    if (field_get(path, "routine"))
        prose_append(&line, ", by way of %s", field_show(path, "routine", UNIT_TEXT).text);
    prose_append(&line, ".");
    fputs(lead, out);
    prose_print(out, "", line.text);
}
