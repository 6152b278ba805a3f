/* load.c - decoding takes several times as long as reading. So for a large run two threads take
 * turns at the database, a part at a time, and each decodes into a run of its own. */
#include "aggregatord/store/runs/load.h"

#include "aggregatord/store/runs/thinning.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { PARTS_BEFORE_HELP = 16 };

/* The parts that are still to be loaded. The lock also guards the database. */
struct source {
    pthread_mutex_t lock;
    struct database *database;
    sqlite3_stmt *parts;
    bool drained;
    unsigned extras;
};

struct copy {
    struct copy *next;
    size_t size;
    uint8_t bytes[];
};

/* One part's frames, in the order that run_adopt wants. */
struct parcel {
    struct copy *first;
    struct copy **end;
    bool silent;
};

struct lane {
    struct source *source;
    struct codec *codec;
    struct run *run;
    bool failed;
    struct error err;
};

static void copy_frame(struct database *database, sqlite3_stmt *row, int column,
                       struct parcel *parcel)
{
    if (sqlite3_column_type(row, column) == SQLITE_NULL)
        return;
    const void *bytes = sqlite3_column_blob(row, column);
    const size_t size = (size_t)sqlite3_column_bytes(row, column);
    struct copy *copy = malloc(sizeof *copy + size);
    if (!copy) {
        database_fail(database, "out of memory for the records of a run");
        return;
    }
    *copy = (struct copy){.size = size};
    if (size > 0)
        memcpy(copy->bytes, bytes, size);
    *parcel->end = copy;
    parcel->end = &copy->next;
}

static void copy_part(const struct source *source, struct parcel *parcel)
{
    enum { PART_ID, SILENT, DETAIL, TICK };
    struct database *database = source->database;
    parcel->silent = sqlite3_column_int(source->parts, SILENT);
    copy_frame(database, source->parts, DETAIL, parcel);
    copy_frame(database, source->parts, TICK, parcel);
    if (!(source->extras & LOAD_TIMELINE))
        return;
    sqlite3_stmt *rows =
        database_query(database, "SELECT frame FROM timelines WHERE part_id = ?1 ORDER BY sequence",
                       VALUES(INTEGER(sqlite3_column_int64(source->parts, PART_ID))));
    while (database_next(database, rows))
        copy_frame(database, rows, 0, parcel);
}

/* False if there is none left, or the transaction has failed. */
static bool take_part(const struct lane *lane, struct parcel *parcel)
{
    struct source *source = lane->source;
    *parcel = (struct parcel){.end = &parcel->first};
    pthread_mutex_lock(&source->lock);
    /* A statement that is stepped past its end starts over. */
    source->drained =
        source->drained || lane->failed || !database_next(source->database, source->parts);
    const bool taken = !source->drained;
    if (taken)
        copy_part(source, parcel);
    pthread_mutex_unlock(&source->lock);
    return taken;
}

static int add_frame(struct lane *lane, const struct copy *copy, bool silent)
{
    struct error *err = &lane->err;
    struct frame frame;
    const enum frame_status status = frame_parse(copy->bytes, copy->size, &frame, err);
    if (status != FRAME_WHOLE)
        return status == FRAME_PARTIAL ? error_set(err, "a stored record is cut short") : -1;
    const ProtobufCAllocator allocator = run_allocator(lane->run, frame.header.kind);
    const Wire__Record *record = codec_decode_lean(lane->codec, &frame, &allocator, err);
    if (!record || run_adopt(lane->run, &frame.header, record, silent, err) != 0)
        return -1;
    return record->detail && (lane->source->extras & LOAD_BREAKDOWNS)
               ? run_keep_frame(lane->run, &frame, err)
               : 0;
}

static bool add_next_part(struct lane *lane)
{
    struct parcel parcel;
    const bool taken = take_part(lane, &parcel);
    for (struct copy *copy = parcel.first, *next; copy; copy = next) {
        next = copy->next;
        lane->failed = lane->failed || add_frame(lane, copy, parcel.silent) != 0;
        free(copy);
    }
    return taken;
}

static void *add_other_parts(void *lane)
{
    while (add_next_part(lane))
        continue;
    return NULL;
}

/* Without a second thread the first takes them all. */
static void share_other_parts(struct lane *lane)
{
    struct lane helper = {.source = lane->source};
    helper.codec = codec_create(&helper.err);
    helper.run = run_create(&helper.err);
    pthread_t thread;
    const bool helped =
        helper.codec && helper.run && pthread_create(&thread, NULL, add_other_parts, &helper) == 0;
    add_other_parts(lane);
    if (helped)
        pthread_join(thread, NULL);
    if (helper.failed)
        lane->err = helper.err;
    lane->failed = lane->failed || helper.failed ||
                   (helped && run_absorb(lane->run, helper.run, &lane->err) != 0);
    run_destroy(helper.run);
    codec_destroy(helper.codec);
}

static void add_parts(struct lane *lane)
{
    for (size_t count = 0; count < PARTS_BEFORE_HELP; count++)
        if (!add_next_part(lane))
            return;
    share_other_parts(lane);
}

struct run *load_run(const struct reader *reader, int64_t run_id, unsigned extras)
{
    /* Some of its rows may still be there. */
    if (thinning_of(reader->database, run_id) != THINNED_NOT)
        extras &= ~(unsigned)LOAD_TIMELINE;
    struct source source = {
        .lock = PTHREAD_MUTEX_INITIALIZER, .database = reader->database, .extras = extras};
    source.parts =
        database_query(reader->database,
                       "SELECT id, " LOAD_PART_IS_SILENT ","
                       " details.frame, ticks.frame FROM parts JOIN details ON details.part_id = id"
                       " LEFT JOIN ticks ON ticks.part_id = id WHERE run_id = ?1 ORDER BY id",
                       VALUES(INTEGER(run_id), REAL(reader->silent_before_unix_s)));
    struct lane lane = {.source = &source, .codec = reader->codec};
    lane.run = run_create(&lane.err);
    if (lane.run)
        add_parts(&lane);
    if (!lane.run || lane.failed) {
        database_fail(reader->database, lane.err.text);
        run_destroy(lane.run);
        return NULL;
    }
    if (extras & LOAD_TIMELINE)
        run_count_timelines(lane.run);
    return lane.run;
}

int64_t load_collected_bytes(struct database *database, int64_t run_id)
{
    return database_integer(database, "SELECT sum(collected_bytes) FROM parts WHERE run_id = ?1",
                            VALUES(INTEGER(run_id)), 0);
}
