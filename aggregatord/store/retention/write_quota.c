/* write_quota.c - ages are on the store's own clock, which follows the kernel's boot clock while
 * the daemon runs. So no step of any wall clock moves it. */
#include "aggregatord/store/retention/write_quota.h"

#include "aggregatord/store/retention/eviction.h"
#include "aggregatord/store/runs/growth.h"
#include "aggregatord/store/runs/silence.h"
#include "common/clock.h"
#include "common/saturating.h"

#include <stdlib.h>

/* The limits of one round, which keep it short, and the bytes of WAL that each unit may take. */
enum {
    ROUND_RECORDS = 2048,
    ROUND_BYTES = 4 * 1024 * 1024,
    ROUND_ROWS = 4096,
    ROUND_MOVED_PAGES = 1024,
    WAL_BYTES_PER_RECORD = 32 * 1024,
    WAL_BYTES_PER_BYTE = 16,
    WAL_BYTES_PER_ROW = 1024,
    WAL_BYTES_PER_MOVED_PAGE = 32 * 1024,
};

enum { MOST_HALVINGS = 12, SUMMARY_WAIT_S = 30, CLOCK_SAVE_S = 60 };

struct write_quota {
    struct owned_file *file;
    struct database *database;
    struct checkpoint *checkpoint;
    double boot_to_store_s;
    double saved_s;
    double progressed_s; /* when eviction last did anything but wait */
    unsigned halvings;
    bool paused;
};

static double boot_clock_s(void)
{
    return (double)clock_ns(CLOCK_BOOTTIME) / NS_PER_S;
}

double write_quota_clock_s(struct database *database, const struct store_limits *limits)
{
    sqlite3_stmt *row =
        database_query(database, "SELECT clock_s, coalesce(?1 - clock_unix_s, 0) FROM store",
                       VALUES(REAL(silence_now_unix_s())));
    if (!database_next(database, row))
        return 0;
    return sqlite3_column_double(row, 0) + limits_downtime_s(limits, sqlite3_column_double(row, 1));
}

struct store_limits write_quota_last_limits(struct database *database)
{
    sqlite3_stmt *row = database_query(
        database, "SELECT max_bytes, max_age_ns, default_max_bytes FROM store", NULL);
    if (!database_next(database, row))
        return (struct store_limits){0};
    return (struct store_limits){(uint64_t)sqlite3_column_int64(row, 0),
                                 (uint64_t)sqlite3_column_int64(row, 1),
                                 (uint64_t)sqlite3_column_int64(row, 2)};
}

static void save_limits(struct database *database, const struct store_limits *limits)
{
    database_run(database,
                 "UPDATE store SET (max_bytes, max_age_ns, default_max_bytes) = (?1, ?2, ?3)"
                 " WHERE (max_bytes, max_age_ns, default_max_bytes) <> (?1, ?2, ?3)",
                 VALUES(INTEGER(limits->max_bytes), INTEGER(limits->max_age_ns),
                        INTEGER(limits->default_bytes)));
}

struct write_quota *write_quota_create(struct owned_file *file, const struct store_limits *limits,
                                       struct error *err)
{
    struct database *database = owned_file_writer(file);
    const double now_s = write_quota_clock_s(database, limits);
    if (database_commit(database, err) != 0)
        return NULL;
    struct write_quota *quota = malloc(sizeof *quota);
    if (!quota) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *quota = (struct write_quota){file,
                                  database,
                                  checkpoint_create(file, err),
                                  now_s - boot_clock_s(),
                                  .saved_s = now_s - CLOCK_SAVE_S,
                                  .progressed_s = now_s};
    if (quota->checkpoint)
        return quota;
    write_quota_destroy(quota);
    return NULL;
}

void write_quota_destroy(struct write_quota *quota)
{
    if (quota)
        checkpoint_destroy(quota->checkpoint);
    free(quota);
}

static size_t round_limit(const struct write_quota *quota, uint64_t fitting, size_t most)
{
    return max_u64(min_u64(fitting, most) >> quota->halvings, 1);
}

/* An idle store writes its clock only now and then. */
static void save_clock(struct write_quota *quota, const struct eviction *eviction)
{
    if (eviction->now_s - quota->saved_s < CLOCK_SAVE_S &&
        !database_integer(quota->database, "SELECT 1 FROM due_summaries", NULL, false))
        return;
    database_run(quota->database, "UPDATE store SET clock_s = ?1, clock_unix_s = ?2",
                 VALUES(REAL(eviction->now_s), REAL(eviction->now_unix_s)));
    quota->saved_s = eviction->now_s;
}

static struct round_quota evict(struct write_quota *quota, const struct eviction *eviction)
{
    const uint64_t wal_bytes = eviction->shares.wal_bytes;
    const size_t rows = round_limit(quota, wal_bytes / WAL_BYTES_PER_ROW, ROUND_ROWS);
    const bool shrinking =
        space_shrink(quota->database, &eviction->shares,
                     round_limit(quota, wal_bytes / WAL_BYTES_PER_MOVED_PAGE, ROUND_MOVED_PAGES));
    const enum eviction_result result = eviction_slice(quota->database, eviction, rows);
    if (result != EVICTION_WAITING && result != EVICTION_EXHAUSTED)
        quota->progressed_s = eviction->now_s;
    const enum fullness fullness = space_fullness(quota->database, &eviction->shares);
    const bool short_of_room = fullness >= SPACE_SHORT;
    return (struct round_quota){
        .records = short_of_room && result != EVICTION_EXHAUSTED
                       ? 0
                       : round_limit(quota, wal_bytes / WAL_BYTES_PER_RECORD, ROUND_RECORDS),
        .bytes = round_limit(quota, wal_bytes / WAL_BYTES_PER_BYTE, ROUND_BYTES),
        .largest_record_bytes = wal_bytes / (short_of_room ? 10 : 4),
        .summary_rows = short_of_room && result == EVICTION_UNFINISHED ? 0 : rows,
        .fullness = fullness,
        .evicting = shrinking || result == EVICTION_UNFINISHED,
    };
}

int write_quota_begin(struct write_quota *quota, const struct store_limits *limits,
                      struct round_quota *allowed, struct error *err)
{
    const struct shares shares = limits_shares(limits, owned_file_bytes(quota->file, FILE_INDEX));
    quota->paused = space_prepare(quota->file, quota->checkpoint, &shares, quota->paused, err) != 0;
    if (quota->paused)
        return -1;
    const double now_s = boot_clock_s() + quota->boot_to_store_s;
    const struct eviction eviction = {
        .shares = shares,
        .now_s = now_s,
        .now_unix_s = silence_now_unix_s(),
        .max_age_s = (double)limits->max_age_ns / NS_PER_S,
        .await_summaries = now_s - quota->progressed_s < SUMMARY_WAIT_S,
    };
    database_begin_writing(quota->database);
    save_clock(quota, &eviction);
    save_limits(quota->database, limits);
    growth_advance(quota->database, now_s);
    *allowed = evict(quota, &eviction);
    return 0;
}

enum round_outcome write_quota_commit(struct write_quota *quota, struct error *err)
{
    if (database_commit(quota->database, err) == 0) {
        quota->halvings -= quota->halvings > 0;
        return ROUND_WRITTEN;
    }
    if (!database_was_full(quota->database) || quota->halvings >= MOST_HALVINGS)
        return ROUND_FAILED;
    quota->halvings += 3;
    return ROUND_TOO_LARGE;
}
