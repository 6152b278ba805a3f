/* offline.h - the aggregator as a library: the same answers from a results folder or a database
 * file, with no daemon. Reading never changes what it reads. */
#pragma once

#include "common/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct offline;

/* Is told often, while a folder of so many files is read, what share of that is done. */
struct offline_observer {
    void (*tell)(void *context, size_t files, double share);
    void *context;
};

/* The observer may be NULL. */
struct offline *offline_create(const char *path, const struct offline_observer *observer,
                               struct error *err);
void offline_destroy(struct offline *offline);

/* Answers a request of docs/reference/api.md, such as "/v1/query?job=1234", with a new reference.
 * A refusal is NULL, with the HTTP status that the daemon would give and its message in err. */
json_t *offline_get(struct offline *offline, const char *target, uint32_t *status,
                    struct error *err);

/* Takes a folder's nodes that have written no last record for silent, however lately they wrote. */
int offline_give_up_on_nodes(struct offline *offline, struct error *err);

struct offline_counts {
    uint64_t files;
    uint64_t runs;       /* in the folder */
    uint64_t added_runs; /* these two are an import's alone */
    bool changed;
    uint64_t records;
    uint64_t damaged; /* stretches of a file, or records, that had to be passed over */
};

/* What reading the folder met; zeros for a database file. */
struct offline_counts offline_counts(const struct offline *offline);

/* Adds a results folder to a database, which it creates if need be. A repeat changes nothing. */
int offline_import(const char *folder, const char *database,
                   const struct offline_observer *observer, struct offline_counts *counts,
                   struct error *err);
