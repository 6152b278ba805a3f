/* compare_print.h - the document of docs/using/compare.md for people and for spreadsheets. */
#pragma once

#include "common/error.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* `limit` is the rows of each table; 0 for all. */
void compare_print_text(FILE *out, const json_t *comparison, uint64_t limit);

/* The part of that text on scaling; nothing if the runs are of one size. */
void compare_print_scaling(FILE *out, const json_t *comparison, uint64_t limit);

int compare_print_csv(FILE *out, json_t *comparison, struct error *err);
