#include "aggregatord/store/runs/silence.h"

#include "aggregatord/store/runs/finished_run.h"
#include "common/clock.h"
#include "proto/limits.h"

double silence_now_unix_s(void)
{
    return (double)clock_ns(CLOCK_REALTIME) / NS_PER_S;
}

double silence_deadline(double now_unix_s)
{
    return now_unix_s - LIMIT_SILENCE_S;
}

#define SILENCE_WHERE(condition) \
    "UPDATE parts SET status = 'silent' WHERE status = 'live' AND " condition " RETURNING run_id"

/* SQLite makes all of an UPDATE's changes before it returns the first row. */
static void silence(struct database *database, const char *update, const struct value *values)
{
    sqlite3_stmt *run_ids = database_query(database, update, values);
    while (database_next(database, run_ids))
        if (sqlite3_column_type(run_ids, 0) != SQLITE_NULL)
            finished_run_invalidate(database, sqlite3_column_int64(run_ids, 0));
}

void silence_sweep(struct database *database, double now_unix_s)
{
    silence(database, SILENCE_WHERE("heard_unix_s < ?1"),
            VALUES(REAL(silence_deadline(now_unix_s))));
}

void silence_part(struct database *database, uint64_t part)
{
    silence(database, SILENCE_WHERE("wire_id = ?1"), VALUES(INTEGER(part)));
}

void silence_restart(struct database *database, double now_unix_s)
{
    database_run(database, "UPDATE parts SET heard_unix_s = ?1 WHERE status = 'live'",
                 VALUES(REAL(now_unix_s)));
}
