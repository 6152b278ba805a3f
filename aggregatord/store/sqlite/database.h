/* database.h - one SQLite connection, for one thread at a time.
 *
 * The first failure in a transaction sticks: later statements do nothing and find no rows, and
 * database_commit reports it. So trust nothing that was read until the commit has succeeded. */
#pragma once

#include "common/error.h"

#include <limits.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct database;

/* `name` stands for it in messages. */
struct database *database_create(const char *uri, int open_flags, const char *name,
                                 struct error *err);
void database_destroy(struct database *database);

const char *database_name(const struct database *database);

/* Where the traces of its runs are. They are files, outside any transaction. */
struct database_traces {
    char folder[PATH_MAX + 8];
    /* In the daemon: waits until the blocks that have arrived so far are in their files. */
    void (*await_blocks)(void *context);
    void *context;
};

const struct database_traces *database_traces(const struct database *database);
void database_set_traces(struct database *database, const struct database_traces *traces);

struct value {
    enum { VALUE_END, VALUE_NULL, VALUE_INTEGER, VALUE_REAL, VALUE_TEXT, VALUE_BLOB } type;
    int64_t integer;
    double real;
    const void *bytes;
    size_t size;
};

/* The parameters ?1, ?2 and so on. Texts and blobs are not copied. NaN is stored as NULL. */
#define VALUES(...) ((const struct value[]){__VA_ARGS__, {.type = VALUE_END}})
#define INTEGER(x) INTEGER_IF(true, x)
#define INTEGER_IF(known, x)                                                  \
    {                                                                         \
        .type = (known) ? VALUE_INTEGER : VALUE_NULL, .integer = (int64_t)(x) \
    }
#define REAL(x)                         \
    {                                   \
        .type = VALUE_REAL, .real = (x) \
    }
#define TEXT(x)                          \
    {                                    \
        .type = VALUE_TEXT, .bytes = (x) \
    }
#define BLOB(x, length)                                    \
    {                                                      \
        .type = VALUE_BLOB, .bytes = (x), .size = (length) \
    }

/* SQL that deletes at most ?2 of the rows of run ?1. */
#define DELETE_SOME(table, key)                               \
    "DELETE FROM " table " WHERE run_id = ?1 AND " key " IN " \
    "(SELECT " key " FROM " table " WHERE run_id = ?1 LIMIT ?2)"

/* The statement is the database's, and serves until the same SQL is asked again or the transaction
 * ends. `values` may be NULL. */
sqlite3_stmt *database_query(struct database *database, const char *sql,
                             const struct value *values);
bool database_next(struct database *database, sqlite3_stmt *rows);

/* The first column of the first row, or `otherwise` if that is NULL or there is no row. */
int64_t database_integer(struct database *database, const char *sql, const struct value *values,
                         int64_t otherwise);

/* Returns the number of rows changed. */
size_t database_run(struct database *database, const char *sql, const struct value *values);

/* Returns the new row's id. */
int64_t database_insert(struct database *database, const char *sql, const struct value *values);

/* Any number of statements, with no parameters. */
void database_script(struct database *database, const char *sql);

/* Fails the transaction for a reason of the caller's. */
void database_fail(struct database *database, const char *reason);

void database_begin_reading(struct database *database);
void database_begin_writing(struct database *database);

/* Begins a transaction that is never committed: later ones are part of it, and a failure lasts. The
 * next call undoes it, which costs far less than a new database with its schema and statements. */
void database_begin_scratch(struct database *database);

/* In a read transaction, before long work: takes a new snapshot, so that the WAL can be
 * checkpointed. Later reads may see newer rows. */
void database_renew_reading(struct database *database);

/* From now on a read transaction fails at its next row if *interrupts changes while it is open. */
void database_watch_interrupts(struct database *database, const atomic_uint *interrupts);

/* Turns off automatic checkpoints, and has database_wal_frames kept up to date. */
void database_watch_wal(struct database *database);
/* The WAL's frames at the last commit, or 0 if this connection has checkpointed since. */
uint64_t database_wal_frames(const struct database *database);

/* Between transactions: a TRUNCATE checkpoint. False if a reader, or another writer, was still in
 * the way after `timeout_ms`. */
bool database_truncate_wal(struct database *database, int timeout_ms);

/* A PASSIVE checkpoint. Returns the WAL's frames, or -1 if a reader or a failure kept any back. */
int64_t database_checkpoint(struct database *database);

/* Whether the last failure was for lack of room, on the disk or within a limit. */
bool database_was_full(const struct database *database);

/* Ends the transaction, if there is one, and undoes it if anything has failed. */
int database_commit(struct database *database, struct error *err);
