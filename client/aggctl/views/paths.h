/* paths.h - call paths in full: as text, and as folded stacks for flame-graph tools. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Of the first `limit` rows, or with 0 of all. */
void paths_print_in_full(FILE *out, const json_t *report, uint64_t limit);

/* A line for each: its functions from the outermost, and its time in microseconds. */
void paths_print_folded(FILE *out, const json_t *report);
