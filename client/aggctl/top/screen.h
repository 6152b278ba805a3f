/* screen.h - what `aggctl top` shows of one fetch. */
#pragma once

#include "client/aggctl/text/prose.h"
#include "client/aggctl/text/style.h"
#include "client/aggctl/top/rates.h"

struct screen {
    json_t *document; /* as fetched; that of a job has been through rates_update */
    json_t *rows;     /* its jobs, or its ranks in order */
    struct rates rates;
    enum rank_order order;
    size_t first;  /* the row at the top */
    size_t chosen; /* the job that Enter opens */
};

/* Takes the document. These fail for lack of memory. */
int screen_update(struct screen *screen, json_t *document);
int screen_sort(struct screen *screen, enum rank_order order);
void screen_release(struct screen *screen);

bool screen_is_of_jobs(const struct screen *screen);

/* All that comes above the table. Short of room, a caller may ask for it brief. */
int screen_print_head(FILE *out, const struct screen *screen, const struct style *style,
                      bool brief);

/* The headings, and up to `count` rows from `first` on. */
int screen_print_rows(FILE *out, const struct screen *screen, const struct style *style,
                      size_t count, bool marks_chosen);

/* Which rows those are, as in "1-20 of 10,000 ranks, in rank order". */
struct prose screen_extent(const struct screen *screen, size_t count);

void screen_print_csv(FILE *out, const struct screen *screen, bool with_header);
