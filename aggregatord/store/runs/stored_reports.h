/* stored_reports.h - the reports that are stored, compressed, when a run ends. They outlive its
 * records, and spare working them out again. A failure here fails the transaction. */
#pragma once

#include "aggregatord/analysis/model/figures.h"
#include "aggregatord/store/sqlite/database.h"

#include <jansson.h>

/* The stored summary also has this many of the sites with most time. */
enum { DOCUMENT_SITES = 20 };

enum document_view { DOCUMENT_SUMMARY, DOCUMENT_NODES, DOCUMENT_COUNT };

struct document {
    void *body; /* from malloc */
    size_t size;
};

/* The set of views that it holds. */
uint64_t document_views(enum document_view view);

/* The figures must be of a run that was loaded with its timeline and its breakdowns. */
int document_pack(struct document *document, const struct figures *whole, enum document_view view,
                  struct error *err);
void document_write(struct database *database, int64_t run_id, enum document_view view,
                    const struct document *document);

/* A new reference. It is out of date while the run's state is 'running'. */
json_t *document_read(struct database *database, int64_t run_id, enum document_view view);
