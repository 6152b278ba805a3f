/* space.c - max_page_count bounds the database file, and a VFS shim bounds the WAL, so no estimate
 * here can break --max-size. The rest is about not running into those bounds. A WAL cannot start
 * over while any reader still needs it: ours are waited for, then interrupted; another program's
 * pauses the writer. */
#include "aggregatord/store/retention/space.h"

#include "common/saturating.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONG_WAIT_MS = 2000, SHORT_WAIT_MS = 20 };

struct pages {
    uint64_t size;
    uint64_t bytes; /* of the file, after a checkpoint */
    uint64_t used_bytes;
};

static struct pages count_pages(struct database *database)
{
    const uint64_t size = (uint64_t)database_integer(database, "PRAGMA page_size", NULL, 1);
    const uint64_t all = (uint64_t)database_integer(database, "PRAGMA page_count", NULL, 0);
    const uint64_t spare = (uint64_t)database_integer(database, "PRAGMA freelist_count", NULL, 0);
    return (struct pages){size, all * size, (all - spare) * size};
}

uint64_t space_used_bytes(struct database *database)
{
    return count_pages(database).used_bytes;
}

double space_room_for_runs(struct database *database, uint64_t room_bytes)
{
    const double held = (double)database_integer(
        database, "SELECT total(detail_bytes + summary_bytes) FROM user_usage", NULL, 0);
    const double used = (double)space_used_bytes(database), room = (double)room_bytes;
    return used > room ? held * room / used : held + room - used;
}

static void set_limits(struct owned_file *file, const struct shares *shares, uint64_t page_size,
                       uint64_t room_bytes)
{
    char sql[128];
    snprintf(sql, sizeof sql,
             "PRAGMA max_page_count = %" PRIu64 "; PRAGMA journal_size_limit = %" PRIu64,
             min_u64(shares->database_bytes / page_size, INT32_MAX),
             min_u64(shares->wal_bytes / 4, room_bytes));
    database_script(owned_file_writer(file), sql);
    owned_file_limit_wal(file, shares->wal_bytes);
}

static bool truncate_wal(struct owned_file *file, bool waiting)
{
    struct database *database = owned_file_writer(file);
    if (database_truncate_wal(database, waiting ? SHORT_WAIT_MS : LONG_WAIT_MS))
        return true;
    if (waiting)
        return false;
    owned_file_interrupt_readers(file);
    return database_truncate_wal(database, LONG_WAIT_MS);
}

int space_prepare(struct owned_file *file, struct checkpoint *checkpoint,
                  const struct shares *shares, bool waiting, struct error *err)
{
    struct database *database = owned_file_writer(file);
    const struct pages pages = count_pages(database);
    set_limits(file, shares, pages.size, checkpoint_room_bytes(checkpoint));
    if (database_commit(database, err) != 0)
        return -1;
    const uint64_t logged_bytes = database_wal_frames(database) * pages.size;
    bool blocked = false;
    if (owned_file_bytes(file, FILE_WAL) > shares->wal_bytes / 2) {
        checkpoint_await(checkpoint);
        blocked = !truncate_wal(file, waiting);
    } else if (owned_file_bytes(file, FILE_DATABASE) > pages.bytes) {
        if (checkpoint_advance(checkpoint, logged_bytes))
            database_truncate_wal(database, 0);
    } else if (checkpoint_is_due(checkpoint, logged_bytes, shares->wal_bytes) &&
               checkpoint_advance(checkpoint, logged_bytes)) {
        database_checkpoint(database);
    }
    if (database_commit(database, err) != 0)
        return -1;
    if (blocked)
        return error_set(err,
                         "a reader has kept a transaction open on %s, and its WAL would outgrow "
                         "--max-size (end that reader, which may be an idle sqlite3)",
                         database_name(database));
    return 0;
}

enum fullness space_fullness(struct database *database, const struct shares *shares)
{
    const struct pages pages = count_pages(database);
    /* A file that is still too large for a lowered limit can use its free pages meanwhile. */
    const uint64_t room = max_u64(pages.bytes, shares->database_bytes) - pages.used_bytes;
    if (room < shares->wal_bytes / 5)
        return SPACE_NONE;
    if (room < shares->wal_bytes / 3)
        return SPACE_SHORT;
    return pages.used_bytes + shares->wal_bytes / 2 > shares->database_bytes ? SPACE_TIGHT
                                                                             : SPACE_AMPLE;
}

bool space_shrink(struct database *database, const struct shares *shares, size_t most_pages)
{
    const struct pages pages = count_pages(database);
    const uint64_t wanted_bytes =
        pages.used_bytes + shares->wal_bytes / (pages.bytes > shares->database_bytes ? 2 : 1);
    if (pages.bytes <= wanted_bytes)
        return false;
    char sql[64];
    snprintf(sql, sizeof sql, "PRAGMA incremental_vacuum(%" PRIu64 ")",
             min_u64((pages.bytes - wanted_bytes - 1) / pages.size + 1, most_pages));
    database_script(database, sql);
    return count_pages(database).bytes < pages.bytes;
}
