/* stored_reports.h - the reports that are stored, compressed, when a run ends. They outlive its
 * records, and spare working them out again. A failure here fails the transaction. */
#pragma once

#include "aggregatord/analysis/model/figures.h"
#include "aggregatord/store/sqlite/database.h"

#include <jansson.h>

/* The stored summary also has this many of the sites with most time. */
enum { STORED_REPORT_SITES = 20 };

enum document_view {
    STORED_REPORT_SUMMARY,
    STORED_REPORT_NODES,
    STORED_REPORT_KINDS,
    STORED_REPLAY = STORED_REPORT_KINDS,
    STORED_DOCUMENTS
};

struct stored_report {
    void *body; /* from malloc */
    size_t size;
};

/* The set of views that it holds. */
uint64_t stored_report_views(enum document_view view);

/* The figures must be of a run that was loaded with its timeline and its breakdowns. */
int stored_report_pack(struct stored_report *stored, const struct figures *whole,
                       enum document_view view, struct error *err);
int stored_report_compress(struct stored_report *stored, const void *bytes, size_t size,
                           struct error *err);
void stored_report_write(struct database *database, int64_t run_id, enum document_view view,
                         const struct stored_report *stored);

/* Decompressed, from malloc. NULL if it is absent or damaged, which fails no transaction. */
char *stored_report_bytes(struct database *database, int64_t run_id, enum document_view view,
                          size_t *size);

/* A new reference. It is out of date while the run's state is 'running'. */
json_t *stored_report_read(struct database *database, int64_t run_id, enum document_view view);
