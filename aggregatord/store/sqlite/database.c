#include "aggregatord/store/sqlite/database.h"

#include "common/array.h"

#include <stdlib.h>
#include <string.h>

enum { BUSY_TIMEOUT_MS = 2000 };

struct database {
    sqlite3 *connection;
    char *name;
    sqlite3_stmt **statements;
    size_t statement_count;
    const atomic_uint *interrupts; /* or NULL */
    unsigned interrupts_at_begin;
    uint64_t wal_frames;
    bool is_scratch;
    bool failed;
    bool full;
    struct error failure;
    struct database_traces traces;
};

void database_fail(struct database *database, const char *reason)
{
    if (database->failed)
        return;
    error_describe(&database->failure, "%s: %s", database->name, reason);
    database->failed = true;
    database->full = false;
}

static void check(struct database *database, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE || database->failed)
        return;
    const int cause = sqlite3_system_errno(database->connection);
    const bool has_cause = cause != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN);
    struct error reason;
    error_describe(&reason, "%s%s%s", sqlite3_errmsg(database->connection), has_cause ? ": " : "",
                   has_cause ? strerror(cause) : "");
    database_fail(database, reason.text);
    database->full = code == SQLITE_FULL;
}

struct database *database_create(const char *uri, int open_flags, const char *name,
                                 struct error *err)
{
    struct database *database = calloc(1, sizeof *database);
    if (database)
        database->name = strdup(name);
    if (!database || !database->name) {
        free(database);
        error_describe(err, "out of memory");
        return NULL;
    }
    check(database, sqlite3_open_v2(uri, &database->connection,
                                    open_flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL));
    if (database->failed) {
        *err = database->failure;
        database_destroy(database);
        return NULL;
    }
    sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
    /* The last connection to close would otherwise tidy up the WAL, even a reader. */
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
                      (open_flags & SQLITE_OPEN_READONLY) != 0, NULL);
    return database;
}

void database_destroy(struct database *database)
{
    if (!database)
        return;
    for (size_t i = 0; i < database->statement_count; i++)
        sqlite3_finalize(database->statements[i]);
    sqlite3_close(database->connection);
    free(database->statements);
    free(database->name);
    free(database);
}

const char *database_name(const struct database *database)
{
    return database->name;
}

const struct database_traces *database_traces(const struct database *database)
{
    return &database->traces;
}

void database_set_traces(struct database *database, const struct database_traces *traces)
{
    database->traces = *traces;
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
    for (size_t i = 0; i < database->statement_count; i++)
        if (strcmp(sqlite3_sql(database->statements[i]), sql) == 0)
            return database->statements[i];
    if (!ARRAY_RESERVE(database->statements, database->statement_count, 1)) {
        database_fail(database, "out of memory");
        return NULL;
    }
    sqlite3_stmt *statement;
    check(database, sqlite3_prepare_v3(database->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                       &statement, NULL));
    if (statement)
        database->statements[database->statement_count++] = statement;
    return statement;
}

static int bind(sqlite3_stmt *statement, int index, const struct value *value)
{
    switch (value->type) {
    case VALUE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case VALUE_REAL:
        return sqlite3_bind_double(statement, index, value->real);
    case VALUE_TEXT:
        return sqlite3_bind_text(statement, index, value->bytes, -1, SQLITE_STATIC);
    case VALUE_BLOB:
        return sqlite3_bind_blob64(statement, index, value->bytes, value->size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

sqlite3_stmt *database_query(struct database *database, const char *sql, const struct value *values)
{
    sqlite3_stmt *statement = database->failed ? NULL : prepare(database, sql);
    if (!statement)
        return NULL;
    sqlite3_reset(statement);
    const int wanted = sqlite3_bind_parameter_count(statement);
    for (int i = 0; values && i < wanted && values[i].type != VALUE_END; i++)
        check(database, bind(statement, i + 1, &values[i]));
    return statement;
}

bool database_next(struct database *database, sqlite3_stmt *rows)
{
    if (database->interrupts && *database->interrupts != database->interrupts_at_begin)
        database_fail(database, "the request was ended, since it held up the storing of new "
                                "records; ask again, or for less");
    if (database->failed)
        return false;
    const int code = sqlite3_step(rows);
    check(database, code);
    return code == SQLITE_ROW;
}

int64_t database_integer(struct database *database, const char *sql, const struct value *values,
                         int64_t otherwise)
{
    sqlite3_stmt *rows = database_query(database, sql, values);
    const bool found = database_next(database, rows) && sqlite3_column_type(rows, 0) != SQLITE_NULL;
    const int64_t integer = found ? sqlite3_column_int64(rows, 0) : otherwise;
    sqlite3_reset(rows);
    return integer;
}

size_t database_run(struct database *database, const char *sql, const struct value *values)
{
    database_next(database, database_query(database, sql, values));
    return database->failed ? 0 : (size_t)sqlite3_changes(database->connection);
}

int64_t database_insert(struct database *database, const char *sql, const struct value *values)
{
    database_run(database, sql, values);
    return sqlite3_last_insert_rowid(database->connection);
}

void database_script(struct database *database, const char *sql)
{
    if (!database->failed)
        check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

/* A statement with rows left unread would hold on to its snapshot, and so to the WAL. */
static void reset_statements(struct database *database)
{
    for (size_t i = 0; i < database->statement_count; i++)
        sqlite3_reset(database->statements[i]);
}

void database_begin_reading(struct database *database)
{
    if (database->interrupts)
        database->interrupts_at_begin = *database->interrupts;
    if (!database->is_scratch)
        database_run(database, "BEGIN", NULL);
}

void database_renew_reading(struct database *database)
{
    if (database->is_scratch || sqlite3_get_autocommit(database->connection))
        return;
    reset_statements(database);
    database_script(database, "COMMIT");
    database_begin_reading(database);
}

void database_begin_writing(struct database *database)
{
    if (!database->is_scratch)
        database_run(database, "BEGIN IMMEDIATE", NULL);
}

static void roll_back(struct database *database)
{
    if (!sqlite3_get_autocommit(database->connection))
        sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    database->failed = false;
}

void database_begin_scratch(struct database *database)
{
    reset_statements(database);
    roll_back(database);
    database->is_scratch = false;
    database_begin_writing(database);
    database->is_scratch = true;
}

void database_watch_interrupts(struct database *database, const atomic_uint *interrupts)
{
    database->interrupts = interrupts;
}

static int note_wal(void *context, sqlite3 *connection, const char *name, int frames)
{
    (void)connection;
    (void)name;
    struct database *database = context;
    database->wal_frames = (uint64_t)frames;
    return SQLITE_OK;
}

void database_watch_wal(struct database *database)
{
    sqlite3_wal_hook(database->connection, note_wal, database);
}

uint64_t database_wal_frames(const struct database *database)
{
    return database->wal_frames;
}

bool database_truncate_wal(struct database *database, int timeout_ms)
{
    sqlite3_busy_timeout(database->connection, timeout_ms);
    const int code = sqlite3_wal_checkpoint_v2(database->connection, NULL,
                                               SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    if (code != SQLITE_BUSY)
        check(database, code);
    sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
    if (code == SQLITE_OK)
        database->wal_frames = 0;
    return code == SQLITE_OK;
}

int64_t database_checkpoint(struct database *database)
{
    int frames, checkpointed;
    const int code = sqlite3_wal_checkpoint_v2(database->connection, NULL,
                                               SQLITE_CHECKPOINT_PASSIVE, &frames, &checkpointed);
    if (code != SQLITE_OK || checkpointed != frames)
        return -1;
    database->wal_frames = 0;
    return frames;
}

bool database_was_full(const struct database *database)
{
    return database->full;
}

int database_commit(struct database *database, struct error *err)
{
    reset_statements(database);
    if (!database->is_scratch && !sqlite3_get_autocommit(database->connection))
        database_script(database, "COMMIT");
    if (!database->failed)
        return 0;
    if (!database->is_scratch)
        roll_back(database);
    *err = database->failure;
    return -1;
}
