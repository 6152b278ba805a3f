#include "aggregatord/store/traces/stored_trace.h"

#include "aggregatord/store/traces/trace_scan.h"
#include "common/array.h"
#include "proto/trace_file.h"

#include <dirent.h>
#include <unistd.h>

uint64_t stored_trace_part_bytes(const struct database *database, uint64_t part)
{
    uint64_t size;
    struct error ignored;
    const int fd = trace_scan_open(database_traces(database)->folder, part, &size, &ignored);
    if (fd >= 0)
        close(fd);
    return size;
}

uint64_t stored_trace_folder_bytes(const struct database *database)
{
    uint64_t bytes = 0, part;
    DIR *files = opendir(database_traces(database)->folder);
    for (const struct dirent *file; files && (file = readdir(files));)
        if (trace_file_is_named(file->d_name, &part))
            bytes += stored_trace_part_bytes(database, part);
    if (files)
        closedir(files);
    return bytes;
}

/* A closed run's files may not all be deleted yet. */
static sqlite3_stmt *query_part_ids(struct database *database, int64_t run_id)
{
    const struct database_traces *traces = database_traces(database);
    if (traces->await_blocks)
        traces->await_blocks(traces->context);
    return database_query(database,
                          "SELECT wire_id FROM runs JOIN parts ON run_id = runs.id"
                          " WHERE runs.id = ?1 AND NOT closed",
                          VALUES(INTEGER(run_id)));
}

uint64_t stored_trace_bytes(struct database *database, int64_t run_id)
{
    uint64_t bytes = 0;
    for (sqlite3_stmt *rows = query_part_ids(database, run_id); database_next(database, rows);)
        bytes += stored_trace_part_bytes(database, (uint64_t)sqlite3_column_int64(rows, 0));
    return bytes;
}

int stored_trace_parts(struct database *database, int64_t run_id, stored_part_visitor visit,
                       void *context, struct error *err)
{
    enum { ID, NODE, IS_LIVE, RANK };
    sqlite3_stmt *rows =
        database_query(database,
                       "SELECT wire_id, ifnull(node, ''), status = 'live', rank FROM members"
                       " JOIN parts ON id = part_id WHERE members.run_id = ?1 ORDER BY id, rank",
                       VALUES(INTEGER(run_id)));
    uint32_t *ranks = NULL;
    int result = 0;
    for (bool more = database_next(database, rows); more && result == 0;) {
        char *node = sqlite3_mprintf("%s", sqlite3_column_text(rows, NODE));
        struct trace_part part = {.id = (uint64_t)sqlite3_column_int64(rows, ID),
                                  .node = node,
                                  .is_growing = sqlite3_column_int(rows, IS_LIVE),
                                  .to = UINT64_MAX};
        while (more && (uint64_t)sqlite3_column_int64(rows, ID) == part.id && result == 0) {
            if (node && ARRAY_RESERVE(ranks, part.rank_count, 1))
                ranks[part.rank_count++] = (uint32_t)sqlite3_column_int64(rows, RANK);
            else
                result = error_set(err, "out of memory");
            more = database_next(database, rows);
        }
        part.ranks = ranks;
        result = result == 0 ? visit(context, &part, err) : -1;
        sqlite3_free(node);
    }
    free(ranks);
    return result;
}

static int add_part(void *reader, const struct trace_part *part, struct error *err)
{
    return trace_reader_add(reader, part, err);
}

/* Most runs have no file, and this spares reading their ranks. A folder that may not be entered
 * says nothing of any one run. */
static bool has_file(struct database *database, int64_t run_id)
{
    const char *folder = database_traces(database)->folder;
    for (sqlite3_stmt *rows = query_part_ids(database, run_id); database_next(database, rows);) {
        char path[sizeof(struct database_traces) + sizeof(struct trace_file_name)];
        snprintf(path, sizeof path, "%s/%s", folder,
                 trace_file_name((uint64_t)sqlite3_column_int64(rows, 0)).text);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

int stored_trace_open(struct database *database, int64_t run_id, struct trace_reader **reader,
                      struct error *err)
{
    *reader = NULL;
    if (!has_file(database, run_id))
        return 0;
    const struct trace_reader_settings settings = {
        .world_size = (uint32_t)database_integer(
            database, "SELECT world_size FROM runs WHERE id = ?1", VALUES(INTEGER(run_id)), 0),
        .folder = database_traces(database)->folder};
    struct trace_reader *opened = trace_reader_create(&settings, err);
    const struct trace_source *source =
        opened && stored_trace_parts(database, run_id, add_part, opened, err) == 0
            ? trace_reader_finish(opened, err)
            : NULL;
    const int result = source ? 0 : -1;
    if (source && (source->stream_count > 0 || source->damaged > 0))
        *reader = opened;
    else
        trace_reader_destroy(opened);
    return result;
}
