/* breakdowns.h - calls, time and bytes by call site, by message size and by communicator. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

enum breakdown_axis { BY_SITE, BY_SIZE, BY_COMMUNICATOR, BREAKDOWN_AXES };

struct breakdown_key {
    uint32_t function; /* none by communicator */
    uint64_t module;   /* a site's: a hash of what identifies it, or 0 if it is unknown */
    uint64_t value;    /* an offset, a size class, or a communicator's id */
};

struct breakdown_row {
    struct breakdown_key key;
    const char *name;     /* a module's path, or a communicator's name; NULL if it has none */
    const char *build_id; /* of the module */
    uint32_t name_rank;   /* the lowest that gave the name */
    uint32_t size;        /* of the communicator */
    uint64_t calls;
    uint64_t bytes;
    struct spread time_s;    /* over the ranks that have such calls */
    struct time_split split; /* by site and communicator */
    struct sampled_split sampled;
    double calls_pct; /* by size: of the function's calls */
    double order_s;   /* by size the function's time, and else the row's own */
};

struct breakdown {
    struct breakdown_row **rows; /* most time first; by size, a function's sizes then ascend */
    size_t count;
    void *tree; /* owns the rows */
};

struct breakdowns {
    struct breakdown by[BREAKDOWN_AXES];
    uint32_t ranks; /* of the figures', those whose agent sent these tables */
    bool are_split;
    double mpi_s; /* their sum, without MPI_Init and MPI_Finalize */
};

/* The run must have been given its frames. The texts belong to it. */
struct breakdowns *breakdowns_create(const struct figures *figures, struct error *err);
void breakdowns_destroy(struct breakdowns *breakdowns);

/* Nodes may have the same build under different paths. Never 0. */
uint64_t breakdowns_key_of_module(const char *path, const char *build_id);

/* NULL if it has no row of its own. */
const struct breakdown_row *breakdowns_find_site(const struct breakdowns *breakdowns,
                                                 uint32_t function, const char *path,
                                                 const char *build_id, uint64_t offset);
