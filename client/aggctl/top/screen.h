/* screen.h - what `aggctl top` shows of one glance. */
#pragma once

#include "client/aggctl/text/prose.h"
#include "client/aggctl/text/style.h"
#include "client/aggctl/top/rates.h"

struct page {
    json_t *document; /* a glance; that of a job has been through recent_update */
    json_t *rows;     /* its jobs, or its ranks in order */
    struct recent recent;
    enum rank_order order;
    size_t first;  /* the row at the top */
    size_t chosen; /* the job that Enter opens */
};

/* Takes the document. These fail for lack of memory. */
int page_update(struct page *page, json_t *document);
int page_sort(struct page *page, enum rank_order order);
void page_release(struct page *page);

bool page_is_of_jobs(const struct page *page);

/* All that comes above the table. Short of room, a caller may ask for it brief. */
int page_print_head(FILE *out, const struct page *page, const struct style *style, bool brief);

/* The headings, and up to `count` rows from `first` on. */
int page_print_rows(FILE *out, const struct page *page, const struct style *style, size_t count,
                    bool marks_chosen);

/* Which rows those are, as in "1-20 of 10,000 ranks, in rank order". */
struct prose page_extent(const struct page *page, size_t count);

void page_print_csv(FILE *out, const struct page *page, bool with_header);
