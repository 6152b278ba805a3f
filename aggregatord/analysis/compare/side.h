/* side.h - what a comparison needs to know of one run. Unknown figures are NaN. */
#pragma once

#include "common/sentence.h"

#include <jansson.h>
#include <stdbool.h>

struct side {
    const json_t *report;
    char letter[2];
    struct mention name;   /* these two are from names.h: for a heading, */
    struct mention called; /* and for a sentence */
    const char *state;
    const char *cap;          /* NULL if none was reached */
    const char *interconnect; /* NULL if it cannot be told */
    double ranks, ranks_seen, nodes;
    double threads; /* of OpenMP, in a rank */
    double window_start_s, paused_s, wall_s, compute_s, mpi_s;
    double load_balance, load_balance_over_time, communication_efficiency;
    double core_wait_s; /* these two are of the slowest rank's main thread */
    double cpu_s;
    double calls, collective_calls, sent_bytes;
};

struct side side_of(const json_t *report, size_t index);

bool side_is(const struct side *side, const char *state);

/* Whether the figures cover the run from its beginning to a proper end. */
bool side_is_whole(const struct side *side);

bool sides_share_program_names(const struct side *a, const struct side *b);

/* The same names with the same shares of the ranks, as far as both reports tell. */
bool sides_share_programs(const struct side *a, const struct side *b);

/* The mean rank's time in one row of `functions`. NaN for MPI_Init and MPI_Finalize. */
double side_function_s(const struct side *side, const json_t *function);

double member_number(const json_t *object, const char *key);
const char *member_text(const json_t *object, const char *key);

/* The first row whose `key` is `name`, or NULL. */
const json_t *row_named(const json_t *rows, const char *key, const char *name);
