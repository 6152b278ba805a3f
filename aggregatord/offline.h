/* offline.h - the aggregator as a library: the same answers from a results folder or a database
 * file, with no daemon. Reading never changes what it reads. */
#pragma once

#include "common/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct archive;

/* Is told often, while a folder of so many files is read, what share of that is done. */
struct archive_observer {
    void (*tell)(void *context, size_t files, double share);
    void *context;
};

/* The observer may be NULL. */
struct archive *archive_create(const char *path, const struct archive_observer *observer,
                               struct error *err);
void archive_destroy(struct archive *archive);

/* Answers a request of docs/api.md, such as "/v1/query?job=1234", with a new reference.
 * A refusal is NULL, with the HTTP status that the daemon would give and its message in err. */
json_t *archive_get(struct archive *archive, const char *target, uint32_t *status,
                    struct error *err);

/* Takes a folder's nodes that have written no last record for silent, however lately they wrote. */
int archive_give_up_on_nodes(struct archive *archive, struct error *err);

struct archive_counts {
    uint64_t files;
    uint64_t runs;       /* in the folder */
    uint64_t added_runs; /* these two are an import's alone */
    bool changed;
    uint64_t records;
    uint64_t damaged; /* stretches of a file, or records, that had to be passed over */
};

/* What reading the folder met; zeros for a database file. */
struct archive_counts archive_counts(const struct archive *archive);

/* Adds a results folder to a database, which it creates if need be. A repeat changes nothing. */
int archive_import(const char *folder, const char *database,
                   const struct archive_observer *observer, struct archive_counts *counts,
                   struct error *err);
