/* csv.h - tables as RFC 4180: unrounded, nulls empty, and nothing that a spreadsheet would run. */
#pragma once

#include "client/aggctl/text/table.h"

void csv_print_header(FILE *out, const struct column *columns);
void csv_print_row(FILE *out, const struct column *columns, const json_t *row);
void csv_print(FILE *out, const struct column *columns, const json_t *rows);

/* Several tables in one file, with a record for each value: view, row, field, value. */
void csv_print_long_header(FILE *out);
void csv_print_long(FILE *out, const char *view, const struct column *columns, const json_t *rows);

/* CSV has no place for notes, and partial figures must not pass for whole ones. */
void csv_log_sentences(const json_t *sentences);
