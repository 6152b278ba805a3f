#include "client/aggctl/text/csv.h"

#include "common/log.h"
#include "common/text.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECORD_END "\r\n"

static bool looks_like_formula(const char *text)
{
    /* Spreadsheets set up for East Asian languages take the full-width signs too. */
    static const char *const signs[] = {"=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠"};
    text += strspn(text, " \n");
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strncmp(text, signs[i], strlen(signs[i])) == 0)
            return true;
    return false;
}

static void print_field(FILE *out, const char *text)
{
    /* Some spreadsheets split at semicolons and tabs too. */
    const char *quote = strpbrk(text, ",\"\r\n;\t") ? "\"" : "";
    fprintf(out, "%s%s", quote, looks_like_formula(text) ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputs(quote, out);
}

static void print_text(FILE *out, const char *text)
{
    if (!isatty(fileno(out))) {
        print_field(out, text);
        return;
    }
    const size_t size = strlen("\\xNN") * strlen(text) + 1;
    char *safe = malloc(size);
    print_field(out, safe ? text_to_terminal(text, safe, size) : "(out of memory)");
    free(safe);
}

/* No more digits than it takes to read the same number back. */
static void print_real(FILE *out, double real)
{
    char digits[32];
    for (int precision = DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, real);
        if (strtod(digits, NULL) == real)
            break;
    }
    fputs(digits, out);
}

static void print_value(FILE *out, const json_t *value)
{
    if (json_is_string(value))
        print_text(out, json_string_value(value));
    else if (json_is_integer(value))
        fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        print_real(out, json_real_value(value));
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "true" : "false", out);
}

static const char *name_of(const struct column *column)
{
    const char *dot = strrchr(column->key, '.');
    return dot ? dot + 1 : column->key;
}

void csv_print_header(FILE *out, const struct column *columns)
{
    for (const struct column *column = columns; column->key; column++)
        fprintf(out, "%s%s", name_of(column), column[1].key ? "," : RECORD_END);
}

void csv_print_row(FILE *out, const struct column *columns, const json_t *row)
{
    for (const struct column *column = columns; column->key; column++) {
        print_value(out, field_get(row, column->key));
        fputs(column[1].key ? "," : RECORD_END, out);
    }
}

void csv_print(FILE *out, const struct column *columns, const json_t *rows)
{
    csv_print_header(out, columns);
    for (size_t i = 0; i < json_array_size(rows); i++)
        csv_print_row(out, columns, json_array_get(rows, i));
}

void csv_print_long_header(FILE *out)
{
    fputs("view,row,field,value" RECORD_END, out);
}

void csv_print_long(FILE *out, const char *view, const struct column *columns, const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        for (const struct column *column = columns; column->key; column++) {
            fprintf(out, "%s,%zu,%s,", view, i, name_of(column));
            print_value(out, field_get(json_array_get(rows, i), column->key));
            fputs(RECORD_END, out);
        }
}

void csv_log_sentences(const json_t *sentences)
{
    for (size_t i = 0; i < json_array_size(sentences); i++)
        if (json_is_string(json_array_get(sentences, i)))
            log_line("%s", json_string_value(json_array_get(sentences, i)));
}
