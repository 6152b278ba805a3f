#include "aggregatord/offline.h"

#include "aggregatord/api/request.h"
#include "aggregatord/ingest/run_index.h"
#include "aggregatord/ingest/trace_import.h"
#include "aggregatord/store/runs/catalog.h"
#include "aggregatord/store/runs/finished_run.h"
#include "aggregatord/store/runs/growth.h"
#include "aggregatord/store/runs/silence.h"
#include "aggregatord/store/sqlite/backup.h"
#include "aggregatord/store/sqlite/open.h"
#include "common/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct offline {
    struct api_context api;
    struct folder_counts counts;
    struct database *temporary; /* for one folder after another */
    struct database *file;
    struct run_index *known;
    char *path;
};

static int take_note(struct offline *offline, const struct folder *folder, struct error *err)
{
    struct error note;
    char text[sizeof note.text];
    if (!folder_note(folder, &note))
        return 0;
    offline->api.notes = json_pack("[s]", text_to_utf8(note.text, text, sizeof text));
    return offline->api.notes ? 0 : error_set(err, "out of memory");
}

/* No summaries are written yet: most requests work out the figures of just the runs they show. */
static int read_folder(struct offline *offline, const struct offline_options *options,
                       struct error *err)
{
    struct reader *reader = &offline->api.reader;
    if (options->invocation)
        offline->known = run_index_create(offline->path, options->invocation);
    struct folder *folder =
        folder_create(offline->path, reader->codec, options->observer, offline->known, err);
    if (folder && !offline->temporary)
        offline->temporary = open_temporary(err);
    reader->database = folder ? offline->temporary : NULL;
    int result = -1;
    if (reader->database) {
        struct database_traces traces = {0};
        snprintf(traces.folder, sizeof traces.folder, "%s", offline->path);
        database_set_traces(reader->database, &traces);
        database_begin_scratch(reader->database);
        folder_feed(folder, reader->database);
        offline->counts = folder_counts(folder);
        offline->api.folder_bytes = offline->counts.bytes;
        if (database_commit(reader->database, err) == 0)
            result = take_note(offline, folder, err);
        if (result == 0 && offline->known)
            folder_save_known(folder);
    }
    folder_destroy(folder);
    return result;
}

static int read_path(struct offline *offline, const struct offline_options *options,
                     struct error *err)
{
    struct stat status;
    if (stat(offline->path, &status) != 0)
        return error_set(err, "cannot read %s: %s; name a results folder or a database file",
                         offline->path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return read_folder(offline, options ? options : &(struct offline_options){0}, err);
    const char *suffix = strrchr(offline->path, '.');
    if (suffix && strcmp(suffix, FRAME_FILE_SUFFIX) == 0)
        return error_set(err, "%s is one file of a results folder; name the folder", offline->path);
    struct reader *reader = &offline->api.reader;
    reader->silent_before_unix_s = silence_deadline(silence_now_unix_s());
    reader->database = offline->file = open_read_only(offline->path, err);
    return reader->database ? 0 : -1;
}

static void close_path(struct offline *offline)
{
    database_destroy(offline->file);
    run_index_destroy(offline->known);
    json_decref(offline->api.notes);
    free(offline->path);
    *offline = (struct offline){.api.reader.codec = offline->api.reader.codec,
                                .temporary = offline->temporary};
}

int offline_reopen(struct offline *offline, const char *path, const struct offline_options *options,
                   struct error *err)
{
    close_path(offline);
    offline->api.path = offline->path = strdup(path);
    return offline->path ? read_path(offline, options, err) : error_set(err, "out of memory");
}

struct offline *offline_create(const char *path, const struct offline_options *options,
                               struct error *err)
{
    struct offline *offline = calloc(1, sizeof *offline);
    if (!offline) {
        error_describe(err, "out of memory");
        return NULL;
    }
    offline->api.reader.codec = codec_create(err);
    if (offline->api.reader.codec && offline_reopen(offline, path, options, err) == 0)
        return offline;
    offline_destroy(offline);
    return NULL;
}

void offline_destroy(struct offline *offline)
{
    if (!offline)
        return;
    close_path(offline);
    database_destroy(offline->temporary);
    codec_destroy(offline->api.reader.codec);
    free(offline);
}

static void write_summaries(const struct reader *reader)
{
    int64_t ticket = 0;
    for (struct finished_run *summary; (summary = finished_run_create_next(reader, &ticket));) {
        size_t rows_left = INT64_MAX;
        finished_run_write_slice(summary, reader->database, &rows_left);
        finished_run_destroy(summary);
    }
}

json_t *offline_get(struct offline *offline, const char *target, uint32_t *status,
                    struct error *err)
{
    const struct reader *reader = &offline->api.reader;
    if (offline->api.folder_bytes && request_needs_summaries(target)) {
        database_begin_writing(reader->database);
        write_summaries(reader);
        *status = STATUS_FAILED;
        if (database_commit(reader->database, err) != 0)
            return NULL;
    }
    struct api_reply reply;
    request_answer(&offline->api, METHOD_GET, target, &reply);
    *status = reply.status;
    if (!reply.document)
        *err = reply.refusal;
    return reply.document;
}

int offline_give_up_on_nodes(struct offline *offline, struct error *err)
{
    struct database *database = offline->api.reader.database;
    database_begin_writing(database);
    silence_sweep(database, INFINITY);
    return database_commit(database, err);
}

uint64_t offline_runs_left_out(const struct offline *offline, const char *job)
{
    return offline->known ? run_index_runs_before(offline->known, job, UINT64_MAX, UINT64_MAX) : 0;
}

bool offline_is_folder(const struct offline *offline)
{
    return offline->api.folder_bytes > 0;
}

const char *offline_trace_folder(const struct offline *offline)
{
    return database_traces(offline->api.reader.database)->folder;
}

struct folder_counts offline_counts(const struct offline *offline)
{
    return offline->counts;
}

static int import_folder(struct folder *folder, const char *path, const struct reader *reader,
                         struct folder_counts *counts, struct error *err)
{
    static const char changes[] = "SELECT total_changes()";
    const struct selection all = {0};
    database_begin_writing(reader->database);
    growth_stop_counting(reader->database); /* old runs say nothing of the present rate */
    const int64_t runs_before = catalog_count(reader->database, &all);
    const int64_t changes_before = database_integer(reader->database, changes, NULL, 0);
    folder_feed(folder, reader->database);
    *counts = folder_counts(folder);
    counts->added_runs = (uint64_t)(catalog_count(reader->database, &all) - runs_before);
    counts->changed = database_integer(reader->database, changes, NULL, 0) != changes_before;
    counts->changed |= trace_import(reader->database, path);
    write_summaries(reader);
    return database_commit(reader->database, err);
}

int offline_import(const char *folder, const char *database, const struct folder_observer *observer,
                   struct folder_counts *counts, struct error *err)
{
    struct codec *codec = codec_create(err);
    struct folder *results = codec ? folder_create(folder, codec, observer, NULL, err) : NULL;
    struct owned_file *file = results ? owned_file_create(database, OWNER_IMPORT, err) : NULL;
    int result = -1;
    if (file) {
        const struct reader reader = {.database = owned_file_writer(file), .codec = codec};
        result = import_folder(results, folder, &reader, counts, err);
    }
    owned_file_destroy(file);
    folder_destroy(results);
    codec_destroy(codec);
    return result;
}

uint64_t offline_database_bytes(const char *database)
{
    return database_files_bytes(database);
}

int offline_backup(const char *database, int copy_fd, const char *copy_name, struct error *err)
{
    enum { STEP_PAGES = 256 };
    struct backup *backup = backup_create(database, copy_fd, copy_name, err);
    enum backup_progress progress = backup ? BACKUP_UNFINISHED : BACKUP_FAILED;
    while (progress == BACKUP_UNFINISHED)
        progress = backup_step(backup, STEP_PAGES, err);
    backup_destroy(backup);
    return progress == BACKUP_WHOLE ? 0 : -1;
}

int offline_verify_backup(const char *copy, int64_t *runs, struct error *err)
{
    struct database *database = open_read_only(copy, err);
    if (!database)
        return -1;
    sqlite3_stmt *verdict = database_query(database, "PRAGMA quick_check(1)", NULL);
    const char *text =
        database_next(database, verdict) ? (const char *)sqlite3_column_text(verdict, 0) : NULL;
    if (!text || strcmp(text, "ok") != 0)
        database_fail(database, text ? text : "out of memory");
    *runs = database_integer(database, "SELECT count(*) FROM runs", NULL, 0);
    const int result = database_commit(database, err);
    database_destroy(database);
    return result;
}
