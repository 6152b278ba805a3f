#include "aggregatord/store/runs/stored_reports.h"

#include "aggregatord/analysis/views/report.h"
#include "aggregatord/analysis/views/view.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { MOST_TEXT_BYTES = 1 << 30 };

static const char *const view_names[] = {[STORED_REPORT_SUMMARY] = "summary",
                                         [STORED_REPORT_NODES] = "nodes",
                                         [STORED_REPLAY] = "replay"};

int stored_report_compress(struct stored_report *stored, const void *bytes, size_t size,
                           struct error *err)
{
    const size_t room = ZSTD_compressBound(size);
    stored->body = malloc(room);
    if (!stored->body)
        return error_set(err, "out of memory");
    stored->size = ZSTD_compress(stored->body, room, bytes, size, ZSTD_CLEVEL_DEFAULT);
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
    const int result = text ? stored_report_compress(stored, text, strlen(text), err)
                            : error_set(err, "out of memory");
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

char *stored_report_bytes(struct database *database, int64_t run_id, enum document_view view,
                          size_t *size)
{
    sqlite3_stmt *row =
        database_query(database, "SELECT body FROM documents WHERE run_id = ?1 AND view = ?2",
                       VALUES(INTEGER(run_id), TEXT(view_names[view])));
    if (!database_next(database, row))
        return NULL;
    const void *body = sqlite3_column_blob(row, 0);
    const size_t body_size = (size_t)sqlite3_column_bytes(row, 0);
    *size = ZSTD_getFrameContentSize(body, body_size);
    char *bytes = *size > 0 && *size <= MOST_TEXT_BYTES ? malloc(*size) : NULL;
    if (bytes && ZSTD_decompress(bytes, *size, body, body_size) == *size)
        return bytes;
    free(bytes);
    return NULL;
}

json_t *stored_report_read(struct database *database, int64_t run_id, enum document_view view)
{
    size_t size;
    char *text = stored_report_bytes(database, run_id, view, &size);
    json_t *report = text ? json_loadb(text, size, 0, NULL) : NULL;
    free(text);
    if (!report)
        database_fail(database, "a stored summary is damaged, or memory ran out");
    return report;
}
