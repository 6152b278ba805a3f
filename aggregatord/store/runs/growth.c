#include "aggregatord/store/runs/growth.h"

#include <math.h>

enum { DAY_S = 24 * 3600, MEASURED_DAYS = 7, BISECTIONS = 64 };

void growth_add(struct database *database, struct growth added)
{
    database_run(database,
                 "UPDATE growth SET timeline_bytes = timeline_bytes + ?1,"
                 " table_bytes = table_bytes + ?2, summary_bytes = summary_bytes + ?3"
                 " WHERE since_s = (SELECT max(since_s) FROM growth)",
                 VALUES(INTEGER(added.timeline_bytes), INTEGER(added.table_bytes),
                        INTEGER(added.summary_bytes)));
}

void growth_advance(struct database *database, double now_s)
{
    if (database_run(database,
                     "INSERT INTO growth (since_s) SELECT ?1"
                     " WHERE NOT EXISTS (SELECT 1 FROM growth WHERE since_s > ?1 - ?2)",
                     VALUES(REAL(now_s), INTEGER(DAY_S))))
        database_run(database, "DELETE FROM growth WHERE since_s < ?1",
                     VALUES(REAL(now_s - (MEASURED_DAYS + 0.5) * DAY_S)));
}

/* An empty temporary table hides the real one, and leaves the file as it is. */
void growth_stop_counting(struct database *database)
{
    database_script(database, "CREATE TEMP TABLE growth AS SELECT * FROM main.growth LIMIT 0");
}

struct growth_rates growth_rates(struct database *database, double now_s)
{
    sqlite3_stmt *row = database_query(database,
                                       "SELECT min(since_s), total(timeline_bytes),"
                                       " total(table_bytes), total(summary_bytes) FROM growth",
                                       NULL);
    if (!database_next(database, row) || sqlite3_column_double(row, 3) <= 0)
        return (struct growth_rates){0};
    const double measured_s = fmax(now_s - sqlite3_column_double(row, 0), 1);
    return (struct growth_rates){measured_s, sqlite3_column_double(row, 1) / measured_s,
                                 fmax(sqlite3_column_double(row, 2), 0) / measured_s,
                                 sqlite3_column_double(row, 3) / measured_s};
}

double growth_bytes_in(const struct growth_rates *rates, double seconds)
{
    return seconds *
           (rates->timeline_bytes_per_s + rates->table_bytes_per_s + rates->summary_bytes_per_s);
}

/* By eviction.c's rules, tables go back twice as far as timelines, and the summaries of older runs
 * have up to half of the room. */
static struct history history_with(const struct growth_rates *rates, double room_bytes,
                                   double max_age_s, double timelines_s)
{
    const double tables_s = fmin(2 * timelines_s, max_age_s);
    return (struct history){
        timelines_s, tables_s,
        fmin(tables_s + room_bytes / 2 / rates->summary_bytes_per_s, max_age_s)};
}

static double bytes_of(const struct growth_rates *rates, struct history history)
{
    return rates->timeline_bytes_per_s * history.timelines_s +
           rates->table_bytes_per_s * history.tables_s +
           rates->summary_bytes_per_s * history.summaries_s;
}

struct history growth_history(const struct growth_rates *rates, double room_bytes, double max_age_s)
{
    if (growth_bytes_in(rates, max_age_s) <= room_bytes)
        return (struct history){max_age_s, max_age_s, max_age_s};
    double fitting_s = 0, excessive_s = max_age_s;
    for (int i = 0; i < BISECTIONS; i++) {
        const double middle_s = (fitting_s + excessive_s) / 2;
        const struct history history = history_with(rates, room_bytes, max_age_s, middle_s);
        *(bytes_of(rates, history) <= room_bytes ? &fitting_s : &excessive_s) = middle_s;
    }
    return history_with(rates, room_bytes, max_age_s, fitting_s);
}
