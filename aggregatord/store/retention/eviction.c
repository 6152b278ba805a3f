/* eviction.c - room is taken from the user whose usage is highest, so that nobody's runs push out
 * those of someone who has fewer. Of one user's runs, the oldest go first.
 *
 * Summaries get half of a user's usage, or in time they would take all of it, and no new run would
 * keep its detail. Up to a share of the file they are not counted, or timelines would push out
 * history that costs next to nothing.
 *
 * Each step is a few probes of indexes, however many runs there are. */
#include "aggregatord/store/retention/eviction.h"

#include "aggregatord/store/runs/thinning.h"

#include <math.h>

enum {
    DAY_S = 24 * 3600,
    DELETED_RUN_LIFE_S = 30 * DAY_S,
    GRACE_S = DAY_S, /* for which a lost or partial run may well be heard from again */
};

/* Shares of the database. */
#define MOST_DELETED_SHARE (1.0 / 16)
#define FREE_SUMMARY_SHARE (1.0 / 8)
/* While a user's usage is below this, their running runs and their recent lost or partial runs are
 * protected: other users' data goes first. */
#define PROTECTED_SHARE (1.0 / 4)

/* Shares of a user's usage: beyond the first, summaries go before any detail, and beyond the
 * second, before a running run's timeline. */
#define MOST_SUMMARY_SHARE (1.0 / 2)
#define LEAST_SUMMARY_SHARE (1.0 / 8)

struct victim {
    int64_t id; /* 0 for none */
    double age_s;
};

struct user_usage {
    int64_t uid;
    int64_t detail_bytes;
    int64_t summary_bytes; /* 0 while summaries are not counted */
};

static struct victim first_of(struct database *database, const char *sql,
                              const struct value *values, const struct eviction *eviction)
{
    sqlite3_stmt *row = database_query(database, sql, values);
    if (!database_next(database, row))
        return (struct victim){0};
    return (struct victim){sqlite3_column_int64(row, 0),
                           eviction->now_s - sqlite3_column_double(row, 1)};
}

static bool evict(struct database *database, struct victim victim, enum thinned level)
{
    if (victim.id)
        thinning_apply(database, victim.id, level);
    return victim.id != 0;
}

static bool expire(struct database *database, const struct eviction *eviction)
{
    for (enum thinned level = THINNED_NOT; level <= THINNED_TO_SUMMARY; level++) {
        const struct victim run =
            first_of(database,
                     "SELECT id, settled_s FROM runs INDEXED BY runs_by_settling"
                     " WHERE thinned = ?1 AND state <> 'running' ORDER BY settled_s, id LIMIT 1",
                     VALUES(INTEGER(level)), eviction);
        if (run.age_s > eviction->max_age_s)
            return evict(database, run, THINNED_TO_DELETED);
    }
    const struct victim deleted =
        first_of(database, "SELECT id, deleted_s FROM deleted_runs ORDER BY deleted_s LIMIT 1",
                 NULL, eviction);
    return (deleted.age_s > DELETED_RUN_LIFE_S && evict(database, deleted, THINNED_AWAY)) ||
           thinning_drop_strays(database, eviction->now_unix_s - GRACE_S);
}

int64_t eviction_count_expired(struct database *database, double now_s, double max_age_s)
{
    return database_integer(database,
                            "SELECT count(*) FROM runs INDEXED BY runs_by_settling"
                            " WHERE thinned IN (0, 1, 2) AND state <> 'running' AND settled_s < ?1",
                            VALUES(REAL(now_s - max_age_s)), 0);
}

static bool exceeds(const struct eviction *eviction, int64_t bytes, double share)
{
    return (double)bytes >= share * (double)eviction->shares.database_bytes;
}

static bool forget_beyond(struct database *database, const struct eviction *eviction, double share)
{
    return exceeds(eviction,
                   database_integer(database, "SELECT deleted_run_bytes FROM store", NULL, 0),
                   share) &&
           evict(database,
                 first_of(database,
                          "SELECT id, deleted_s FROM deleted_runs WHERE uid ="
                          " (SELECT uid FROM user_usage ORDER BY deleted_run_bytes DESC LIMIT 1)"
                          " ORDER BY deleted_s LIMIT 1",
                          NULL, eviction),
                 THINNED_AWAY);
}

static struct victim oldest_of_kind(struct database *database, const struct eviction *eviction,
                                    int64_t uid, enum thinned level, bool incomplete)
{
    return first_of(database,
                    "SELECT id, settled_s FROM runs INDEXED BY ended_runs_by_uid"
                    " WHERE uid = ?1 AND thinned = ?2 AND state <> 'running'"
                    " AND (state = 'lost' OR ranks_seen <> ranks_expected) = ?3"
                    " ORDER BY settled_s, id LIMIT 1",
                    VALUES(INTEGER(uid), INTEGER(level), INTEGER(incomplete)), eviction);
}

/* Passes over lost and partial runs that ended less than `grace_s` ago. */
static struct victim oldest_run(struct database *database, const struct eviction *eviction,
                                int64_t uid, enum thinned level, double grace_s)
{
    const struct victim complete = oldest_of_kind(database, eviction, uid, level, false);
    const struct victim other = oldest_of_kind(database, eviction, uid, level, true);
    return other.id && other.age_s >= grace_s && (!complete.id || other.age_s > complete.age_s)
               ? other
               : complete;
}

/* `share` is of the user's usage. */
static bool delete_beyond(struct database *database, const struct eviction *eviction,
                          const struct user_usage *user, double share)
{
    return (double)user->summary_bytes >
               share * (double)(user->summary_bytes + user->detail_bytes) &&
           evict(database, oldest_run(database, eviction, user->uid, THINNED_TO_SUMMARY, -INFINITY),
                 THINNED_TO_DELETED);
}

/* Timelines go back half as far as the ranks' tables. */
static bool thin_ended(struct database *database, const struct eviction *eviction, int64_t uid,
                       double grace_s)
{
    const struct victim whole = oldest_run(database, eviction, uid, THINNED_NOT, grace_s);
    const struct victim tables = oldest_run(database, eviction, uid, THINNED_TIMELINE, grace_s);
    if (whole.id && (!tables.id || whole.age_s >= tables.age_s / 2))
        return evict(database, whole, THINNED_TIMELINE);
    return evict(database, tables, THINNED_TO_SUMMARY);
}

static bool thin_running(struct database *database, const struct eviction *eviction, int64_t uid)
{
    return evict(database,
                 first_of(database,
                          "SELECT id, 0 FROM runs INDEXED BY running_runs_by_uid"
                          " WHERE uid = ?1 AND thinned = ?2 AND state = 'running'"
                          " AND timeline_bytes > 0 ORDER BY started_unix_s LIMIT 1",
                          VALUES(INTEGER(uid), INTEGER(THINNED_NOT)), eviction),
                 THINNED_TIMELINE);
}

/* The next three give EVICTION_EXHAUSTED if the user has nothing of the kind. */
typedef enum eviction_result eviction_step(struct database *database,
                                           const struct eviction *eviction,
                                           const struct user_usage *user);

static enum eviction_result evict_summary(struct database *database,
                                          const struct eviction *eviction,
                                          const struct user_usage *user)
{
    return delete_beyond(database, eviction, user, 0) ? EVICTION_UNFINISHED : EVICTION_EXHAUSTED;
}

static enum eviction_result evict_protected(struct database *database,
                                            const struct eviction *eviction,
                                            const struct user_usage *user)
{
    if (eviction->await_summaries &&
        database_integer(
            database, "SELECT 1 FROM due_summaries CROSS JOIN runs ON id = run_id WHERE uid = ?1",
            VALUES(INTEGER(user->uid)), false))
        return EVICTION_WAITING;
    return thin_ended(database, eviction, user->uid, -INFINITY) ||
                   delete_beyond(database, eviction, user, LEAST_SUMMARY_SHARE) ||
                   thin_running(database, eviction, user->uid)
               ? EVICTION_UNFINISHED
               : EVICTION_EXHAUSTED;
}

static enum eviction_result evict_unprotected(struct database *database,
                                              const struct eviction *eviction,
                                              const struct user_usage *user)
{
    if (delete_beyond(database, eviction, user, MOST_SUMMARY_SHARE) ||
        thin_ended(database, eviction, user->uid, GRACE_S))
        return EVICTION_UNFINISHED;
    return exceeds(eviction, user->detail_bytes + user->summary_bytes, PROTECTED_SHARE)
               ? evict_protected(database, eviction, user)
               : EVICTION_EXHAUSTED;
}

/* Summaries are not counted while they are within `free_share` of the database. */
static enum eviction_result try_users(struct database *database, const struct eviction *eviction,
                                      eviction_step *step, double free_share)
{
    const int64_t summary_bytes =
        database_integer(database, "SELECT summary_bytes FROM store", NULL, 0);
    sqlite3_stmt *rows = database_query(
        database,
        exceeds(eviction, summary_bytes, free_share)
            ? "SELECT uid, detail_bytes, summary_bytes FROM user_usage"
              " WHERE detail_bytes + summary_bytes > 0 ORDER BY detail_bytes + summary_bytes DESC"
            : "SELECT uid, detail_bytes, 0 FROM user_usage"
              " WHERE detail_bytes > 0 ORDER BY detail_bytes DESC",
        NULL);
    enum eviction_result result = EVICTION_EXHAUSTED;
    while (result == EVICTION_EXHAUSTED && database_next(database, rows)) {
        const struct user_usage user = {sqlite3_column_int64(rows, 0),
                                        sqlite3_column_int64(rows, 1),
                                        sqlite3_column_int64(rows, 2)};
        result = step(database, eviction, &user);
    }
    return result;
}

static enum eviction_result make_room(struct database *database, const struct eviction *eviction)
{
    if (forget_beyond(database, eviction, MOST_DELETED_SHARE))
        return EVICTION_UNFINISHED;
    enum eviction_result result =
        try_users(database, eviction, evict_unprotected, FREE_SUMMARY_SHARE);
    if (result != EVICTION_EXHAUSTED)
        return result;
    if (thinning_drop_strays(database, INFINITY))
        return EVICTION_UNFINISHED;
    result = try_users(database, eviction, evict_protected, FREE_SUMMARY_SHARE);
    if (result != EVICTION_EXHAUSTED || space_fullness(database, &eviction->shares) < SPACE_SHORT)
        return result;
    return try_users(database, eviction, evict_summary, 0) == EVICTION_UNFINISHED ||
                   forget_beyond(database, eviction, 0)
               ? EVICTION_UNFINISHED
               : EVICTION_EXHAUSTED;
}

enum eviction_result eviction_slice(struct database *database, const struct eviction *eviction,
                                    size_t rows)
{
    while (rows > 0) {
        if (thinning_purge(database, &rows) || expire(database, eviction))
            continue;
        if (space_fullness(database, &eviction->shares) == SPACE_AMPLE)
            return EVICTION_DONE;
        const enum eviction_result result = make_room(database, eviction);
        if (result != EVICTION_UNFINISHED)
            return result;
    }
    return EVICTION_UNFINISHED;
}
