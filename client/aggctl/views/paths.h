/* paths.h - call paths in full: as text, and as folded stacks for flame-graph tools. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Of the first `limit` rows, or with 0 of all. */
void paths_print_in_full(FILE *out, const json_t *report, uint64_t limit);

/* Likewise of the groups of a hang that have one. */
void paths_print_of_hang(FILE *out, const json_t *report, uint64_t limit);

/* A line for each: its functions from the outermost, and its time in microseconds. */
void paths_print_folded(FILE *out, const json_t *report);

/* Whether the summary's verdict is a cost that is paid in MPI. */
bool paths_explain_verdict(const json_t *report);

/* Gives a summary the first path of `answer`, which may be NULL. Without memory it has none. */
void paths_add_costliest(json_t *report, json_t *answer);

/* A sentence on that path after `lead`, or nothing. */
void paths_print_costliest(FILE *out, const char *lead, const json_t *report);
