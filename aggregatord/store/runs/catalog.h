/* catalog.h - finding runs. Any failure here fails the reader's transaction. */
#pragma once

#include "aggregatord/store/runs/load.h"
#include "aggregatord/store/runs/thinning.h"
#include "proto/batch.h"

#include <jansson.h>

/* Which of a run's ids the selection's job is compared with, the most exact first. */
enum job_key { JOB_BY_ID, JOB_BY_RAW_ID, JOB_BY_ANY_ID };

/* A confined viewer sees only their own runs, numbered as if no other user's existed. */
struct viewer {
    bool confined;
    uint32_t uid;
};

/* A member left at zero keeps every run. */
struct selection {
    struct viewer viewer;
    const char *job;
    enum job_key job_key;
    uint64_t run; /* as the viewer numbers them */
    const char *raw_job;
    const char *step;
    const char *array_task;
    const char *job_name;
    const char *account;
    const char *partition;
    const char *user;
    bool by_uid;
    uint32_t uid;
    uint64_t invocation;
    double since_unix_s;
    const char *stored_state;
    bool settled_only;
};

struct order {
    const char *column; /* a numeric one of the table; unknown figures come last */
    bool descending;
};

struct catalog_entry {
    int64_t id;
    uint32_t uid;
    uint64_t invocation;
    double rank_seconds;
    bool settled; /* its rows and documents are stored, and up to date */
    bool stale;   /* its state and figures are not stored, and it has not been refreshed */
    json_t *row;  /* as in /v1/jobs */
};

struct catalog_entries {
    struct catalog_entry *items;
    size_t count;
};

/* Appends the first `limit` runs, or all if that is 0. */
void catalog_list(struct database *database, const struct selection *selection,
                  const struct order *order, uint64_t limit, struct catalog_entries *entries);
int64_t catalog_count(struct database *database, const struct selection *selection);
bool catalog_has_any(struct database *database, const struct selection *selection);

/* Of the runs that have a live part. */
int64_t catalog_count_running(const struct reader *reader, struct viewer viewer);

/* For other queries of the table of runs, or of one that has the columns that are selected by. */

#define CATALOG_TEXT_OR_NULL(name) " nullif(" #name ", '') AS " #name ","
#define CATALOG_BATCH_COLUMNS BATCH_TEXTS(CATALOG_TEXT_OR_NULL)

/* A WHERE clause, unless the selection keeps every run. Of its values, `user` is ?3, `uid` ?4, the
 * state ?7, `account` ?11, `partition` ?12 and the viewer's uid ?13. */
void catalog_write_conditions(sqlite3_str *sql, const struct selection *selection);

struct catalog_values {
    int64_t limit;    /* ?8 */
    int64_t from, to; /* ?14 and ?15 */
};

/* Frees `text`. */
sqlite3_stmt *catalog_query(struct database *database, sqlite3_str *text,
                            const struct selection *selection, struct catalog_values values);

/* A new array, with an object of each row's columns by name. */
json_t *catalog_rows(struct database *database, sqlite3_stmt *rows);

/* Gives a stale entry its state and figures as of now. `run` is its run if that is at hand. */
void catalog_refresh(const struct reader *reader, struct catalog_entry *entry, struct run *run);

/* Selects the runs that a user means by `typed`: those with any such id, else ID.STEP, for which
 * it cuts `typed` in two. False if there is neither. */
bool catalog_select_job(struct database *database, char *typed, struct selection *selection);

/* The start of the oldest run that is thinned no further than `level`; NaN if there is none. */
double catalog_reach_unix_s(struct database *database, enum thinned level);

/* How many runs the job has had, deleted ones too. */
int64_t catalog_runs_numbered(struct database *database, struct viewer viewer, const char *job);
int64_t catalog_runs_deleted(struct database *database);

/* In the order that catalog_list gives, by a column that the entries' rows have. */
void catalog_sort(struct catalog_entries *entries, const struct order *order);
/* Keeps the first `count`. */
void catalog_cut(struct catalog_entries *entries, size_t count);
/* A new array of the rows; NULL if out of memory. */
json_t *catalog_to_json(const struct catalog_entries *entries);
void catalog_release(struct catalog_entries *entries);
