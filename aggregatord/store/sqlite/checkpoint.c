#include "aggregatord/store/sqlite/checkpoint.h"

#include "common/clock.h"
#include "common/saturating.h"

#include <pthread.h>
#include <stdlib.h>

/* Each pass folds what was written during the one before. */
enum { MOST_PASSES = 8, FEW_FRAMES = 2048 };

enum { LEAST_BYTES = 4 * 1024 * 1024, SHORT_BYTES = 2 * LEAST_BYTES };
enum { STRIDE_BYTES = 8 * 1024 * 1024 };

/* A page that is written many times between two folds goes into the file once. */
#define GAP_NS (2 * NS_PER_S)

struct backfill {
    struct write_shim *pacer;
    size_t unsynced_bytes;
    struct database *database;
    pthread_t thread;
    bool started;
    atomic_bool ended;
    bool caught_up;
    uint64_t folded_ns;
    uint64_t folded_bytes;
};

/* One sync after a long fold would fill the disk's queue, and commits would wait behind it. */
static int write_in_strides(void *context, const sqlite3_io_methods *plain, sqlite3_file *file,
                            const void *bytes, int size, sqlite3_int64 offset)
{
    struct backfill *backfill = context;
    const int code = plain->xWrite(file, bytes, size, offset);
    backfill->unsynced_bytes += (size_t)size;
    if (code != SQLITE_OK || backfill->unsynced_bytes < STRIDE_BYTES)
        return code;
    backfill->unsynced_bytes = 0;
    return plain->xSync(file, SQLITE_SYNC_NORMAL | SQLITE_SYNC_DATAONLY);
}

struct backfill *backfill_create(const struct owned_file *file, struct error *err)
{
    struct backfill *backfill = calloc(1, sizeof *backfill);
    if (!backfill) {
        error_describe(err, "out of memory");
        return NULL;
    }
    backfill->pacer = write_shim_create(SQLITE_OPEN_MAIN_DB, write_in_strides, backfill, err);
    if (backfill->pacer)
        backfill->database = owned_file_open_assistant(file, backfill->pacer, err);
    if (backfill->database)
        return backfill;
    backfill_destroy(backfill);
    return NULL;
}

void backfill_destroy(struct backfill *backfill)
{
    if (!backfill)
        return;
    backfill_await(backfill);
    database_destroy(backfill->database);
    write_shim_destroy(backfill->pacer);
    free(backfill);
}

static void *fold(void *context)
{
    struct backfill *backfill = context;
    int64_t before = 0;
    for (int pass = 0; pass < MOST_PASSES && !backfill->caught_up; pass++) {
        const int64_t frames = database_fold_wal(backfill->database);
        if (frames < 0)
            break;
        backfill->caught_up = frames - before < FEW_FRAMES;
        before = frames;
    }
    backfill->ended = true;
    return NULL;
}

void backfill_await(struct backfill *backfill)
{
    if (backfill->started)
        pthread_join(backfill->thread, NULL);
    backfill->started = false;
}

bool backfill_is_due(const struct backfill *backfill, uint64_t logged_bytes, uint64_t share_bytes)
{
    return backfill->started || logged_bytes >= share_bytes / 8 ||
           (logged_bytes >= LEAST_BYTES &&
            clock_ns(CLOCK_MONOTONIC) - backfill->folded_ns >= GAP_NS);
}

static bool leaves_little(struct backfill *backfill, uint64_t logged_bytes)
{
    if (backfill->started) {
        if (!backfill->ended)
            return false;
        backfill_await(backfill);
        if (backfill->caught_up)
            return true;
    }
    if (logged_bytes <= SHORT_BYTES)
        return true;
    backfill->ended = backfill->caught_up = false;
    backfill->started = pthread_create(&backfill->thread, NULL, fold, backfill) == 0;
    return !backfill->started;
}

bool backfill_advance(struct backfill *backfill, uint64_t logged_bytes)
{
    if (!leaves_little(backfill, logged_bytes))
        return false;
    backfill->folded_ns = clock_ns(CLOCK_MONOTONIC);
    /* It forgets a burst slowly, so that the file is not cut and grown in turn. */
    backfill->folded_bytes =
        max_u64(backfill->folded_bytes - backfill->folded_bytes / 16, logged_bytes);
    return true;
}

uint64_t backfill_room_bytes(const struct backfill *backfill)
{
    return backfill->folded_bytes + SHORT_BYTES;
}
