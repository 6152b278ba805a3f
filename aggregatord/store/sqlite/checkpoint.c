#include "aggregatord/store/sqlite/checkpoint.h"

#include "common/clock.h"
#include "common/saturating.h"

#include <pthread.h>
#include <stdlib.h>

/* Each pass checkpoints what was written during the one before. */
enum { MOST_PASSES = 8, FEW_FRAMES = 2048 };

enum { LEAST_BYTES = 4 * 1024 * 1024, SHORT_BYTES = 2 * LEAST_BYTES };
enum { SYNC_BYTES = 8 * 1024 * 1024 };

/* A page that is written many times between two checkpoints goes into the file once. */
#define GAP_NS (2 * NS_PER_S)

struct checkpoint {
    struct write_shim *shim;
    size_t unsynced_bytes;
    struct database *database;
    pthread_t thread;
    bool started;
    atomic_bool ended;
    bool caught_up;
    uint64_t last_ns;
    uint64_t usual_wal_bytes;
};

/* One sync after a long checkpoint would fill the disk's queue, and hold up commits. */
static int write_and_sync(void *context, const sqlite3_io_methods *plain, sqlite3_file *file,
                          const void *bytes, int size, sqlite3_int64 offset)
{
    struct checkpoint *checkpoint = context;
    const int code = plain->xWrite(file, bytes, size, offset);
    checkpoint->unsynced_bytes += (size_t)size;
    if (code != SQLITE_OK || checkpoint->unsynced_bytes < SYNC_BYTES)
        return code;
    checkpoint->unsynced_bytes = 0;
    return plain->xSync(file, SQLITE_SYNC_NORMAL | SQLITE_SYNC_DATAONLY);
}

struct checkpoint *checkpoint_create(const struct owned_file *file, struct error *err)
{
    struct checkpoint *checkpoint = calloc(1, sizeof *checkpoint);
    if (!checkpoint) {
        error_describe(err, "out of memory");
        return NULL;
    }
    checkpoint->shim = write_shim_create(SQLITE_OPEN_MAIN_DB, write_and_sync, checkpoint, err);
    if (checkpoint->shim)
        checkpoint->database = owned_file_open_checkpointer(file, checkpoint->shim, err);
    if (checkpoint->database)
        return checkpoint;
    checkpoint_destroy(checkpoint);
    return NULL;
}

void checkpoint_destroy(struct checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    checkpoint_await(checkpoint);
    database_destroy(checkpoint->database);
    write_shim_destroy(checkpoint->shim);
    free(checkpoint);
}

static void *run_passes(void *context)
{
    struct checkpoint *checkpoint = context;
    int64_t before = 0;
    for (int pass = 0; pass < MOST_PASSES && !checkpoint->caught_up; pass++) {
        const int64_t frames = database_checkpoint(checkpoint->database);
        if (frames < 0)
            break;
        checkpoint->caught_up = frames - before < FEW_FRAMES;
        before = frames;
    }
    checkpoint->ended = true;
    return NULL;
}

void checkpoint_await(struct checkpoint *checkpoint)
{
    if (checkpoint->started)
        pthread_join(checkpoint->thread, NULL);
    checkpoint->started = false;
}

bool checkpoint_is_due(const struct checkpoint *checkpoint, uint64_t logged_bytes,
                       uint64_t share_bytes)
{
    return checkpoint->started || logged_bytes >= share_bytes / 8 ||
           (logged_bytes >= LEAST_BYTES &&
            clock_ns(CLOCK_MONOTONIC) - checkpoint->last_ns >= GAP_NS);
}

static bool is_nearly_done(struct checkpoint *checkpoint, uint64_t logged_bytes)
{
    if (checkpoint->started) {
        if (!checkpoint->ended)
            return false;
        checkpoint_await(checkpoint);
        if (checkpoint->caught_up)
            return true;
    }
    if (logged_bytes <= SHORT_BYTES)
        return true;
    checkpoint->ended = checkpoint->caught_up = false;
    checkpoint->started = pthread_create(&checkpoint->thread, NULL, run_passes, checkpoint) == 0;
    return !checkpoint->started;
}

bool checkpoint_advance(struct checkpoint *checkpoint, uint64_t logged_bytes)
{
    if (!is_nearly_done(checkpoint, logged_bytes))
        return false;
    checkpoint->last_ns = clock_ns(CLOCK_MONOTONIC);
    /* The peak decays slowly, so that the WAL is not truncated and grown again in turn. */
    checkpoint->usual_wal_bytes =
        max_u64(checkpoint->usual_wal_bytes - checkpoint->usual_wal_bytes / 16, logged_bytes);
    return true;
}

uint64_t checkpoint_room_bytes(const struct checkpoint *checkpoint)
{
    return checkpoint->usual_wal_bytes + SHORT_BYTES;
}
