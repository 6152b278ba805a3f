/* offline.h - the aggregator as a library: the same answers from a results folder or a database
 * file, with no daemon. Reading never changes the results that it reads. */
#pragma once

#include "aggregatord/defaults.h"
#include "aggregatord/ingest/folder.h"

#include <jansson.h>

struct offline;

struct offline_options {
    const struct folder_observer *observer; /* may be NULL */
    /* If not 0, a folder's answers are whole only for the runs of this `aggctl run`. It keeps an
     * index in the folder, by which most other runs are left out. */
    uint64_t invocation;
};

/* The options may be NULL. */
struct offline *offline_create(const char *path, const struct offline_options *options,
                               struct error *err);
void offline_destroy(struct offline *offline);

/* Turns to another path, which for a folder is much cheaper than offline_create. After a failure it
 * can only be reopened or destroyed. */
int offline_reopen(struct offline *offline, const char *path, const struct offline_options *options,
                   struct error *err);

/* Answers a request of docs/reference/api.md, such as "/v1/query?job=1234", with a new reference.
 * A refusal is NULL, with the HTTP status that the daemon would give and its message in err. */
json_t *offline_get(struct offline *offline, const char *target, uint32_t *status,
                    struct error *err);

/* Marks as silent each node of a folder that has no final record, however lately it wrote. */
int offline_give_up_on_nodes(struct offline *offline, struct error *err);

/* How many of the job's runs no answer counts, because of offline_options.invocation. */
uint64_t offline_runs_left_out(const struct offline *offline, const char *job);

bool offline_is_folder(const struct offline *offline);

/* Where the files that /v1/trace lists are. */
const char *offline_trace_folder(const struct offline *offline);

/* What reading the folder met; zeros for a database file. */
struct folder_counts offline_counts(const struct offline *offline);

/* Adds a results folder to a database, which it creates if need be. A repeat changes nothing. */
int offline_import(const char *folder, const char *database, const struct folder_observer *observer,
                   struct folder_counts *counts, struct error *err);

/* The size of a database file and its side files. */
uint64_t offline_database_bytes(const char *database);

/* Copies a database, which an aggregator may be writing, into the empty file `copy_fd`, and does
 * not sync it. `copy_name` stands for that file in messages. */
int offline_backup(const char *database, int copy_fd, const char *copy_name, struct error *err);

/* Reads all of a backup, checks its structure, and counts its runs. */
int offline_verify_backup(const char *copy, int64_t *runs, struct error *err);
