/* export.c - /v1/export. A run takes a new revision in the transaction that writes its figures, and
 * there is one writer, so no revision appears behind one that a reader has seen. */
#include "aggregatord/api/routes.h"

#include "aggregatord/store/runs/catalog.h"
#include "common/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_LIMIT = 1000, MOST_ROWS = 10000, STORE_DIGITS = 16 };

static const char runs_after[] =
    "SELECT printf('%016x', key) AS key, revision, job, iif(?3, own_run, run) AS "
    "run," CATALOG_BATCH_COLUMNS
    " restart, uid, user, nullif(label, '') AS label, state, started_unix_s,"
    " nullif(library, '') AS library, programs, world_size, ranks_expected, ranks_seen, nodes,"
    " elapsed_s, wall_s, rank_seconds, mpi_s, compute_s, mpi_pct, load_balance,"
    " communication_efficiency, parallel_efficiency, slowest_rank, sent_bytes, collected_bytes,"
    " core_s, measured_core_s, mpi_lost_core_s, imbalance_lost_core_s"
    " FROM runs INDEXED BY runs_by_revision WHERE revision > ?1 AND (NOT ?3 OR uid = ?4)"
    " AND state <> 'running' ORDER BY revision LIMIT ?2";

/* A cursor is the store's key in hexadecimal, a hyphen, and a revision. */
static bool read_cursor(const char *cursor, const char *store, uint64_t *revision,
                        struct api_reply *reply)
{
    if (strspn(cursor, "0123456789abcdef") != STORE_DIGITS || cursor[STORE_DIGITS] != '-' ||
        units_parse_count(cursor + STORE_DIGITS + 1, revision, &reply->refusal) != 0 ||
        *revision > INT64_MAX)
        reply_refuse(reply, STATUS_BAD_REQUEST, "'%.100s' is not a cursor that an export gave",
                     cursor);
    else if (strncmp(cursor, store, STORE_DIGITS) != 0)
        reply_refuse(reply, STATUS_CONFLICT,
                     "the cursor is of another database; keep one for each, or start without one");
    return reply->status == STATUS_OK;
}

static int64_t of_store(struct database *database, const char *sql)
{
    return database_integer(database, sql, NULL, 0);
}

void answer_export(const struct api_context *api, struct parameters *parameters,
                   struct api_reply *reply)
{
    struct database *database = api->reader.database;
    uint64_t limit = DEFAULT_LIMIT, after = 0;
    if (parameters_count(parameters, "limit", &limit, &reply->refusal) != 0 || limit == 0 ||
        limit > MOST_ROWS) {
        reply_refuse(reply, STATUS_BAD_REQUEST, "limit: give a number from 1 to %d", MOST_ROWS);
        return;
    }
    char store[STORE_DIGITS + 1];
    snprintf(store, sizeof store, "%016" PRIx64,
             (uint64_t)of_store(database, "SELECT key FROM store"));
    const char *cursor = parameters_text(parameters, "cursor");
    if (cursor && !read_cursor(cursor, store, &after, reply))
        return;
    const struct viewer viewer = api->caller.viewer;
    sqlite3_stmt *rows = database_query(
        database, runs_after,
        VALUES(INTEGER(after), INTEGER(limit + 1), INTEGER(viewer.confined), INTEGER(viewer.uid)));
    json_t *runs = catalog_rows(database, rows);
    const bool more = json_array_remove(runs, limit) == 0;
    const int64_t reached =
        more ? json_integer_value(json_object_get(json_array_get(runs, limit - 1), "revision"))
             : of_store(database, "SELECT revision FROM store");
    const bool missed =
        cursor && of_store(database, "SELECT deleted_revision FROM store") > (int64_t)after;
    reply->document =
        json_pack("{so sb sb so}", "cursor", json_sprintf("%s-%" PRId64, store, reached), "more",
                  more, "missed", missed, "runs", runs);
}
