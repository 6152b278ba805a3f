#include "client/aggctl/text/format.h"

#include "client/aggctl/text/choice.h"
#include "client/aggctl/text/csv.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char *const names[] = {[FORMAT_TEXT] = "text",
                                    [FORMAT_JSON] = "json",
                                    [FORMAT_CSV] = "csv",
                                    [FORMAT_FOLDED] = "folded"};

static const struct {
    enum format last;
    const char *help;
} sets[] = {
    [FORMATS_OF_TABLES] = {FORMAT_CSV, "text (default), json or csv"},
    [FORMATS_OF_PATHS] = {FORMAT_FOLDED, "text (default), json, csv or folded"},
};

struct option_spec format_option_in(enum format_set set, const char **name)
{
    return (struct option_spec){"format", OPTION_TEXT, name, "FORMAT", sets[set].help, 0};
}

int format_parse_in(enum format_set set, const char *name, enum format *format, struct error *err)
{
    const char *const *found =
        name ? choice_find(names, sets[set].last + 1, sizeof *names, "format", name, err)
             : &names[FORMAT_TEXT];
    if (!found)
        return -1;
    *format = (enum format)(found - names);
    return 0;
}

struct option_spec format_option(const char **name)
{
    return format_option_in(FORMATS_OF_TABLES, name);
}

int format_parse(const char *name, enum format *format, struct error *err)
{
    return format_parse_in(FORMATS_OF_TABLES, name, format, err);
}

/* Jansson lets DEL through, which can only be inside a string. */
static int write_for_terminal(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++)
        if ((text[i] == '\x7f' ? fputs("\\u007F", out) : fputc(text[i], out)) == EOF)
            return -1;
    return 0;
}

static int dump(FILE *out, const json_t *document, size_t layout, struct error *err)
{
    /* JSON must escape only some of the characters that a terminal acts on. */
    const int result = isatty(fileno(out)) ? json_dump_callback(document, write_for_terminal, out,
                                                                layout | JSON_ENSURE_ASCII)
                                           : json_dumpf(document, out, layout);
    if (result != 0 || fputc('\n', out) == EOF)
        return error_set(err, "cannot write the output: %s", strerror(errno));
    return 0;
}

int format_print_json(FILE *out, const json_t *document, struct error *err)
{
    return dump(out, document, JSON_INDENT(2), err);
}

int format_print_json_line(FILE *out, const json_t *document, struct error *err)
{
    return dump(out, document, JSON_COMPACT, err);
}

int format_print_row(FILE *out, const struct column *columns, json_t *row, enum format format,
                     struct error *err)
{
    if (!row)
        return error_set(err, "out of memory");
    int result = 0;
    if (format == FORMAT_JSON)
        result = format_print_json(out, row, err);
    else {
        csv_print_header(out, columns);
        csv_print_row(out, columns, row);
    }
    json_decref(row);
    return result;
}
