/* format.h - the --format option. */
#pragma once

#include "common/options.h"

#include <jansson.h>
#include <stdio.h>

/* The last is for call paths alone, and format_parse does not give it. */
enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV, FORMAT_FOLDED };

struct option_spec format_option(const char **name);

/* A NULL name means text. */
int format_parse(const char *name, enum format *format, struct error *err);

int format_print_json(FILE *out, const json_t *document, struct error *err);

/* On one line, for a stream of documents. */
int format_print_json_line(FILE *out, const json_t *document, struct error *err);

struct column;

/* A command's outcome, as JSON or CSV. Takes the row, which is NULL if memory ran out. */
int format_print_row(FILE *out, const struct column *columns, json_t *row, enum format format,
                     struct error *err);
