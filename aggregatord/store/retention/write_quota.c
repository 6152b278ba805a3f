/* write_quota.c - ages are on the store's own clock, which follows the kernel's boot clock while
 * the daemon runs. So no step of any wall clock moves it. */
#include "aggregatord/store/retention/write_quota.h"

#include "aggregatord/store/retention/eviction.h"
#include "aggregatord/store/runs/growth.h"
#include "aggregatord/store/runs/silence.h"
#include "common/clock.h"
#include "common/saturating.h"

#include <stdlib.h>

/* The most in a round, which keeps it short, and the part of the WAL allowed for each. */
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

enum { MOST_HALVINGS = 12, SUMMARY_PATIENCE_S = 30, CLOCK_SAVE_S = 60 };

struct keeper {
    struct owned_file *file;
    struct database *database;
    struct backfill *backfill;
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

double keeper_clock_s(struct database *database, const struct budget *budget)
{
    sqlite3_stmt *row =
        database_query(database, "SELECT clock_s, coalesce(?1 - clock_unix_s, 0) FROM store",
                       VALUES(REAL(silence_now_unix_s())));
    if (!database_next(database, row))
        return 0;
    return sqlite3_column_double(row, 0) + budget_downtime_s(budget, sqlite3_column_double(row, 1));
}

struct budget keeper_last_budget(struct database *database)
{
    sqlite3_stmt *row = database_query(
        database, "SELECT max_bytes, max_age_ns, default_max_bytes FROM store", NULL);
    if (!database_next(database, row))
        return (struct budget){0};
    return (struct budget){(uint64_t)sqlite3_column_int64(row, 0),
                           (uint64_t)sqlite3_column_int64(row, 1),
                           (uint64_t)sqlite3_column_int64(row, 2)};
}

static void remember_budget(struct database *database, const struct budget *budget)
{
    database_run(database,
                 "UPDATE store SET (max_bytes, max_age_ns, default_max_bytes) = (?1, ?2, ?3)"
                 " WHERE (max_bytes, max_age_ns, default_max_bytes) <> (?1, ?2, ?3)",
                 VALUES(INTEGER(budget->max_bytes), INTEGER(budget->max_age_ns),
                        INTEGER(budget->default_bytes)));
}

struct keeper *keeper_create(struct owned_file *file, const struct budget *budget,
                             struct error *err)
{
    struct database *database = owned_file_writer(file);
    const double now_s = keeper_clock_s(database, budget);
    if (database_commit(database, err) != 0)
        return NULL;
    struct keeper *keeper = malloc(sizeof *keeper);
    if (!keeper) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *keeper = (struct keeper){file,
                              database,
                              backfill_create(file, err),
                              now_s - boot_clock_s(),
                              .saved_s = now_s - CLOCK_SAVE_S,
                              .progressed_s = now_s};
    if (keeper->backfill)
        return keeper;
    keeper_destroy(keeper);
    return NULL;
}

void keeper_destroy(struct keeper *keeper)
{
    if (keeper)
        backfill_destroy(keeper->backfill);
    free(keeper);
}

static size_t portion(const struct keeper *keeper, uint64_t fitting, size_t most)
{
    return max_u64(min_u64(fitting, most) >> keeper->halvings, 1);
}

/* An idle store writes its clock only now and then. */
static void tell_time(struct keeper *keeper, const struct eviction *eviction)
{
    if (eviction->now_s - keeper->saved_s < CLOCK_SAVE_S &&
        !database_integer(keeper->database, "SELECT 1 FROM due_summaries", NULL, false))
        return;
    database_run(keeper->database, "UPDATE store SET clock_s = ?1, clock_unix_s = ?2",
                 VALUES(REAL(eviction->now_s), REAL(eviction->now_unix_s)));
    keeper->saved_s = eviction->now_s;
}

static struct ration evict(struct keeper *keeper, const struct eviction *eviction)
{
    const uint64_t wal_bytes = eviction->shares.wal_bytes;
    const size_t rows = portion(keeper, wal_bytes / WAL_BYTES_PER_ROW, ROUND_ROWS);
    const bool shrinking =
        space_shrink(keeper->database, &eviction->shares,
                     portion(keeper, wal_bytes / WAL_BYTES_PER_MOVED_PAGE, ROUND_MOVED_PAGES));
    const enum eviction_result result = eviction_slice(keeper->database, eviction, rows);
    if (result != EVICTION_WAITING && result != EVICTION_EXHAUSTED)
        keeper->progressed_s = eviction->now_s;
    const enum fullness fullness = space_fullness(keeper->database, &eviction->shares);
    const bool short_of_room = fullness >= SPACE_SHORT;
    return (struct ration){
        .records = short_of_room && result != EVICTION_EXHAUSTED
                       ? 0
                       : portion(keeper, wal_bytes / WAL_BYTES_PER_RECORD, ROUND_RECORDS),
        .bytes = portion(keeper, wal_bytes / WAL_BYTES_PER_BYTE, ROUND_BYTES),
        .largest_record_bytes = wal_bytes / (short_of_room ? 10 : 4),
        .summary_rows = short_of_room && result == EVICTION_UNFINISHED ? 0 : rows,
        .fullness = fullness,
        .evicting = shrinking || result == EVICTION_UNFINISHED,
    };
}

int keeper_begin(struct keeper *keeper, const struct budget *budget, struct ration *ration,
                 struct error *err)
{
    const struct shares shares = budget_shares(budget, owned_file_bytes(keeper->file, FILE_INDEX));
    keeper->paused =
        space_prepare(keeper->file, keeper->backfill, &shares, keeper->paused, err) != 0;
    if (keeper->paused)
        return -1;
    const double now_s = boot_clock_s() + keeper->boot_to_store_s;
    const struct eviction eviction = {
        .shares = shares,
        .now_s = now_s,
        .now_unix_s = silence_now_unix_s(),
        .max_age_s = (double)budget->max_age_ns / NS_PER_S,
        .await_summaries = now_s - keeper->progressed_s < SUMMARY_PATIENCE_S,
    };
    database_begin_writing(keeper->database);
    tell_time(keeper, &eviction);
    remember_budget(keeper->database, budget);
    growth_advance(keeper->database, now_s);
    *ration = evict(keeper, &eviction);
    return 0;
}

enum round_outcome keeper_commit(struct keeper *keeper, struct error *err)
{
    if (database_commit(keeper->database, err) == 0) {
        keeper->halvings -= keeper->halvings > 0;
        return ROUND_WRITTEN;
    }
    if (!database_was_full(keeper->database) || keeper->halvings >= MOST_HALVINGS)
        return ROUND_FAILED;
    keeper->halvings += 3;
    return ROUND_TOO_LARGE;
}
