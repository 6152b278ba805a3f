/* format.h - the --format option. */
#pragma once

#include "common/options.h"

#include <jansson.h>
#include <stdio.h>

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV, FORMAT_FOLDED };

/* The formats that a command takes. */
enum format_set { FORMATS_OF_TABLES, FORMATS_OF_PATHS };

/* A NULL name means text. */
struct option_spec format_option_in(enum format_set set, const char **name);
int format_parse_in(enum format_set set, const char *name, enum format *format, struct error *err);

/* The same for FORMATS_OF_TABLES. */
struct option_spec format_option(const char **name);
int format_parse(const char *name, enum format *format, struct error *err);

int format_print_json(FILE *out, const json_t *document, struct error *err);

/* On one line, for a stream of documents. */
int format_print_json_line(FILE *out, const json_t *document, struct error *err);

struct column;

/* A command's outcome, as JSON or CSV. Takes the row, which is NULL if memory ran out. */
int format_print_row(FILE *out, const struct column *columns, json_t *row, enum format format,
                     struct error *err);
