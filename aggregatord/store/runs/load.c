/* load.c - decoding takes several times as long as reading. So for a large run two threads take
 * turns at the database, a part at a time, and each decodes into a run of its own. */
#include "aggregatord/store/runs/load.h"

#include "aggregatord/store/runs/thinning.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { PARTS_BEFORE_SECOND_THREAD = 16 };

/* The parts that are still to be loaded. The lock also guards the database. */
struct part_queue {
    pthread_mutex_t lock;
    struct database *database;
    sqlite3_stmt *parts;
    bool drained;
    unsigned extras;
};

struct frame_copy {
    struct frame_copy *next;
    size_t size;
    uint8_t bytes[];
};

/* One part's frames, in the order that run_adopt wants. */
struct part_frames {
    struct frame_copy *first;
    struct frame_copy **end;
    bool silent;
};

struct loader {
    struct part_queue *queue;
    struct codec *codec;
    struct run *run;
    bool failed;
    struct error err;
};

static void copy_frame(struct database *database, sqlite3_stmt *row, int column,
                       struct part_frames *frames)
{
    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        return;
    const void *bytes = sqlite3_column_blob(row, column);
    const size_t size = (size_t)sqlite3_column_bytes(row, column);
    struct frame_copy *copy = malloc(sizeof *copy + size);
    if (!copy) {
        database_fail(database, "out of memory for the records of a run");
        return;
    }
    *copy = (struct frame_copy){.size = size};
    if (size > 0)
        memcpy(copy->bytes, bytes, size);
    *frames->end = copy;
    frames->end = &copy->next;
}

static void copy_part(const struct part_queue *queue, struct part_frames *frames)
{
    enum { PART_ID, SILENT, DETAIL, TOTALS };
    struct database *database = queue->database;
    frames->silent = sqlite3_column_int(queue->parts, SILENT);
    copy_frame(database, queue->parts, DETAIL, frames);
    copy_frame(database, queue->parts, TOTALS, frames);
    if (!(queue->extras & LOAD_TIMELINE))
        return;
    sqlite3_stmt *rows =
        database_query(database, "SELECT frame FROM timelines WHERE part_id = ?1 ORDER BY sequence",
                       VALUES(INTEGER(sqlite3_column_int64(queue->parts, PART_ID))));
    while (database_next(database, rows))
        copy_frame(database, rows, 0, frames);
}

/* False if there is none left, or the transaction has failed. */
static bool take_part(const struct loader *loader, struct part_frames *frames)
{
    struct part_queue *queue = loader->queue;
    *frames = (struct part_frames){.end = &frames->first};
    pthread_mutex_lock(&queue->lock);
    /* A statement that is stepped past its end starts over. */
    queue->drained =
        queue->drained || loader->failed || !database_next(queue->database, queue->parts);
    const bool taken = !queue->drained;
    if (taken)
        copy_part(queue, frames);
    pthread_mutex_unlock(&queue->lock);
    return taken;
}

static int add_frame(struct loader *loader, const struct frame_copy *copy, bool silent)
{
    struct error *err = &loader->err;
    struct frame frame;
    const enum frame_status status = frame_parse(copy->bytes, copy->size, &frame, err);
    if (status != FRAME_WHOLE)
        return status == FRAME_PARTIAL ? error_set(err, "a stored record is cut short") : -1;
    const ProtobufCAllocator allocator = run_allocator(loader->run, frame.header.kind);
    const Wire__Record *record = codec_decode_lean(loader->codec, &frame, &allocator, err);
    if (!record || run_adopt(loader->run, &frame.header, record, silent, err) != 0)
        return -1;
    return record->detail && (loader->queue->extras & LOAD_BREAKDOWNS)
               ? run_keep_frame(loader->run, &frame, err)
               : 0;
}

static bool add_next_part(struct loader *loader)
{
    struct part_frames frames;
    const bool taken = take_part(loader, &frames);
    for (struct frame_copy *copy = frames.first, *next; copy; copy = next) {
        next = copy->next;
        loader->failed = loader->failed || add_frame(loader, copy, frames.silent) != 0;
        free(copy);
    }
    return taken;
}

static void *add_other_parts(void *loader)
{
    while (add_next_part(loader))
        continue;
    return NULL;
}

/* If no second thread can be started, this one loads all parts. */
static void share_other_parts(struct loader *loader)
{
    struct loader helper = {.queue = loader->queue};
    helper.codec = codec_create(&helper.err);
    helper.run = run_create(&helper.err);
    pthread_t thread;
    const bool helped =
        helper.codec && helper.run && pthread_create(&thread, NULL, add_other_parts, &helper) == 0;
    add_other_parts(loader);
    if (helped)
        pthread_join(thread, NULL);
    if (helper.failed)
        loader->err = helper.err;
    loader->failed = loader->failed || helper.failed ||
                     (helped && run_absorb(loader->run, helper.run, &loader->err) != 0);
    run_destroy(helper.run);
    codec_destroy(helper.codec);
}

static void add_parts(struct loader *loader)
{
    for (size_t count = 0; count < PARTS_BEFORE_SECOND_THREAD; count++)
        if (!add_next_part(loader))
            return;
    share_other_parts(loader);
}

struct run *load_run(const struct reader *reader, int64_t run_id, unsigned extras)
{
    /* A thinned timeline's rows may not all be deleted yet. */
    if (thinning_of(reader->database, run_id) != THINNED_NOT)
        extras &= ~(unsigned)LOAD_TIMELINE;
    struct part_queue queue = {
        .lock = PTHREAD_MUTEX_INITIALIZER, .database = reader->database, .extras = extras};
    queue.parts =
        database_query(reader->database,
                       "SELECT id, " LOAD_PART_IS_SILENT ","
                       " details.frame, ticks.frame FROM parts JOIN details ON details.part_id = id"
                       " LEFT JOIN ticks ON ticks.part_id = id WHERE run_id = ?1 ORDER BY id",
                       VALUES(INTEGER(run_id), REAL(reader->silent_before_unix_s)));
    struct loader loader = {.queue = &queue, .codec = reader->codec};
    loader.run = run_create(&loader.err);
    if (loader.run)
        add_parts(&loader);
    if (!loader.run || loader.failed) {
        database_fail(reader->database, loader.err.text);
        run_destroy(loader.run);
        return NULL;
    }
    if (extras & LOAD_TIMELINE)
        run_count_timelines(loader.run);
    return loader.run;
}

bool load_is_live(const struct reader *reader, int64_t run_id)
{
    return database_integer(reader->database,
                            "SELECT 1 FROM parts WHERE run_id = ?1 AND status = 'live'"
                            " AND NOT (" LOAD_PART_IS_SILENT ") LIMIT 1",
                            VALUES(INTEGER(run_id), REAL(reader->silent_before_unix_s)), false);
}

int64_t load_collected_bytes(struct database *database, int64_t run_id)
{
    return database_integer(database, "SELECT sum(collected_bytes) FROM parts WHERE run_id = ?1",
                            VALUES(INTEGER(run_id)), 0);
}
