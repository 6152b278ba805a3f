#include "aggregatord/store/runs/stored_reports.h"

#include "aggregatord/analysis/views/report.h"
#include "aggregatord/analysis/views/view.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { MOST_TEXT_BYTES = 1 << 30 };

static const char *const view_names[] = {
    [STORED_REPORT_SUMMARY] = "summary", [STORED_REPORT_NODES] = "nodes"};

static int compress_text(struct stored_report *stored, const char *text, struct error *err)
{
    const size_t length = strlen(text);
    const size_t room = ZSTD_compressBound(length);
    stored->body = malloc(room);
    if (!stored->body)
        return error_set(err, "out of memory");
    stored->size = ZSTD_compress(stored->body, room, text, length, ZSTD_CLEVEL_DEFAULT);
    return ZSTD_isError(stored->size)
               ? error_set(err, "cannot compress a report: %s", ZSTD_getErrorName(stored->size))
               : 0;
}

uint64_t stored_report_views(enum document_view view)
{
    return view == STORED_REPORT_NODES ? views_kept(KEPT_WITH_NODES)
                                       : views_kept(KEPT_WITH_SUMMARY) | views_kept(KEPT_TOP_ROWS);
}

int stored_report_pack(struct stored_report *stored, const struct figures *whole,
                       enum document_view view, struct error *err)
{
    json_t *report;
    const struct report_request request = {.views = stored_report_views(view),
                                           .most_sites = STORED_REPORT_SITES};
    if (report_of_whole(whole, &request, &report, err) != REPORT_DONE)
        return -1;
    char *text = json_dumps(report, JSON_COMPACT);
    const int result = text ? compress_text(stored, text, err) : error_set(err, "out of memory");
    free(text);
    json_decref(report);
    return result;
}

void stored_report_write(struct database *database, int64_t run_id, enum document_view view,
                         const struct stored_report *stored)
{
    database_run(database, "INSERT INTO documents (run_id, view, body) VALUES (?1, ?2, ?3)",
                 VALUES(INTEGER(run_id), TEXT(view_names[view]), BLOB(stored->body, stored->size)));
}

static json_t *unpack(const void *body, size_t size)
{
    const unsigned long long length = ZSTD_getFrameContentSize(body, size);
    char *text = length > 0 && length <= MOST_TEXT_BYTES ? malloc(length) : NULL;
    json_t *report = text && ZSTD_decompress(text, length, body, size) == length
                         ? json_loadb(text, length, 0, NULL)
                         : NULL;
    free(text);
    return report;
}

json_t *stored_report_read(struct database *database, int64_t run_id, enum document_view view)
{
    sqlite3_stmt *row =
        database_query(database, "SELECT body FROM documents WHERE run_id = ?1 AND view = ?2",
                       VALUES(INTEGER(run_id), TEXT(view_names[view])));
    json_t *report = NULL;
    if (database_next(database, row)) {
        const void *body = sqlite3_column_blob(row, 0);
        report = unpack(body, (size_t)sqlite3_column_bytes(row, 0));
    }
    if (!report)
        database_fail(database, "a stored summary is damaged, or memory ran out");
    return report;
}
