/* stored_replay.c - a replay's result is stored in its memory layout, compressed. A version or a
 * machine with another layout ignores it, and replays the trace again. */
#include "aggregatord/store/runs/stored_replay.h"

#include "aggregatord/analysis/replay/replay.h"
#include "aggregatord/store/traces/stored_trace.h"
#include "proto/function.h"

#include <string.h>

/* Raise the first number when the members' meaning changes. */
#define ROW_BYTES(rows, count) +sizeof *((struct replayed *)0)->rows
#define LAYOUT (UINT64_C(1) << 32 | (sizeof(struct replayed_totals) REPLAYED_TABLES(ROW_BYTES)))

struct replay_heading {
    uint64_t layout;
    struct replayed_totals totals;
#define X(rows, count) uint64_t count;
    REPLAYED_TABLES(X)
#undef X
};

struct trace_reader *stored_replay_open(struct database *database, int64_t run_id, struct run *run)
{
    struct trace_reader *reader = NULL;
    struct error err;
    if (stored_trace_open(database, run_id, &reader, &err) == 0)
        return reader;
    run_trace(run)->why_not = err;
    return NULL;
}

void stored_replay_work_out(struct trace_reader *reader, struct run *run)
{
    struct run_trace *trace = run_trace(run);
    if (reader)
        trace->replayed = replay_run(trace_reader_source(reader), NULL, NULL, &trace->why_not);
    trace_reader_destroy(reader);
}

int stored_replay_pack(struct stored_report *stored, const struct replayed *replayed,
                       struct error *err)
{
    struct replay_heading heading = {.layout = LAYOUT, .totals = replayed->totals};
    size_t size = sizeof heading;
#define X(rows, count) size += (heading.count = replayed->count) * sizeof *replayed->rows;
    REPLAYED_TABLES(X)
#undef X
    char *bytes = malloc(size);
    if (!bytes)
        return error_set(err, "out of memory");
    char *end = mempcpy(bytes, &heading, sizeof heading);
#define X(rows, count) end = mempcpy(end, replayed->rows, replayed->count * sizeof *replayed->rows);
    REPLAYED_TABLES(X)
#undef X
    const int result = stored_report_compress(stored, bytes, (size_t)(end - bytes), err);
    free(bytes);
    return result;
}

bool stored_replay_exists(struct database *database, int64_t run_id)
{
    return database_integer(database,
                            "SELECT 1 FROM documents WHERE run_id = ?1 AND view = 'replay'",
                            VALUES(INTEGER(run_id)), false);
}

static void *take_rows(const char **at, const char *end, uint64_t count, size_t bytes)
{
    void *rows = count <= (size_t)(end - *at) / bytes ? calloc(count + 1, bytes) : NULL;
    if (rows) {
        memcpy(rows, *at, count * bytes);
        *at += count * bytes;
    }
    return rows;
}

static struct replayed *unpack(const char *bytes, size_t size)
{
    struct replay_heading heading = {0};
    if (size >= sizeof heading)
        memcpy(&heading, bytes, sizeof heading);
    struct replayed *replayed = heading.layout == LAYOUT ? calloc(1, sizeof *replayed) : NULL;
    if (!replayed)
        return NULL;
    replayed->totals = heading.totals;
    const char *at = bytes + sizeof heading;
    bool is_sound = true;
#define X(rows, count)                                                                    \
    replayed->rows = take_rows(&at, bytes + size, heading.count, sizeof *replayed->rows); \
    replayed->count = heading.count;                                                      \
    is_sound &= replayed->rows != NULL;
    REPLAYED_TABLES(X)
#undef X
    for (size_t i = 0; is_sound && i < replayed->site_count; i++)
        is_sound = replayed->sites[i].function < FUNCTION_ID_LIMIT;
    if (is_sound)
        return replayed;
    replayed_destroy(replayed);
    return NULL;
}

struct replayed *stored_replay_read(struct database *database, int64_t run_id)
{
    size_t size;
    char *bytes = stored_report_bytes(database, run_id, STORED_REPLAY, &size);
    struct replayed *replayed = bytes ? unpack(bytes, size) : NULL;
    free(bytes);
    return replayed;
}
