#include "client/aggctl/views/paths.h"

#include "client/aggctl/symbols/paths.h"
#include "client/aggctl/text/field.h"
#include "client/aggctl/text/prose.h"

#include <string.h>

void paths_print_in_full(FILE *out, const json_t *report, uint64_t limit)
{
    const json_t *paths = field_get(report, "paths");
    for (size_t p = 0; p < json_array_size(paths) && (!limit || p < limit); p++) {
        const json_t *path = json_array_get(paths, p);
        if (p == 0)
            fputs("\nThe longest in full; '<' reads 'called from':\n", out);
        fprintf(out, "  %s in %s\n", field_show(path, "time_s", UNIT_SECONDS).text,
                field_show(path, "function", UNIT_TEXT).text);
        prose_print(out, "    ", field_show(path, "path", UNIT_TEXT).text);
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
        for (size_t f = json_array_size(frames); f-- > 0; fputc(';', out))
            print_name(out, json_array_get(frames, f), "caller");
        print_name(out, path, "function");
        fprintf(out, " %.0f\n", microseconds_of(path));
    }
    if (field_count(report, "paths_left_out"))
        fprintf(out, "(smaller paths) %.0f\n", microseconds_of(field_get(report, "paths_rest")));
}
