/* view.h - the one description of each view, which the API, retention, text, CSV and the HTML page
 * all read. A list of names, here, is one string with spaces between them. */
#pragma once

#include "aggregatord/analysis/views/column.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct text_layout {
    const char *caption;          /* NULL if the table has no text of its own */
    const struct column *columns; /* if they are not the table's */
    const char *hidden;           /* the keys of columns that have no room in this table */
    const char *only_with;        /* a key of the answer, without which nothing is printed */
    const char *if_null;          /* said of a table that is null, but not in the view "all" */
    bool sampled;                 /* a cut table has evenly spaced rows */
    bool slowest_first;           /* a cut table has the rows with most compute time */
    const char *charted_key;      /* of the figure that a terminal gets a sparkline of */

    /* A second table: each row's `extremes`, or a row for each column that has a spread in the
     * answer's member `spreads_key`. The columns of that are the table's, or else `extremes`. */
    const char *extremes_caption;
    const struct column *extremes;
    const char *spreads_key;

    const struct view_table *parts; /* tables that follow it, but not in the view "all" */
};

struct page_layout {
    const char *title; /* NULL if the page has no such table */
    const char *remark;
    const char *barred_key;       /* of the column whose cells get a bar */
    const struct column *columns; /* if they are not those of the table that have a heading */
};

/* What `aggctl query --view NAME` shows. The answer's KEY_left_out counts rows that it lacks. */
struct view_table {
    const char *name;
    const struct column *columns;
    const char *order; /* the keys of the columns that come first; text drops the last ones first */
    const char *key;   /* of the rows in the answer, if it is not the name */
    json_t *(*gather)(json_t *report); /* in place of that: a new array, or NULL without memory */
    const char *notes_key;             /* of sentences that follow the table */
    const char *request;               /* the views to ask for, if not just the table's own */
    bool whole_run_only;               /* although its view is kept by region */
    struct text_layout text;
    struct page_layout page;
};

#define VIEW_TABLES(...) ((const struct view_table[]){__VA_ARGS__, {0}})

enum view_need {
    NEEDS_BREAKDOWNS = 1, /* the frames of the details, where sites and samples are */
    USES_TIMELINE = 2,    /* for some of its figures */
    NEEDS_TIMELINE = 4,   /* it says little without */
};

/* Retention deletes a run's timeline first, then its details. */
enum view_kept {
    KEPT_WITH_DETAILS,
    KEPT_WITH_TIMELINE,
    KEPT_WITH_SUMMARY, /* in the report that is stored when the run ends */
    KEPT_TOP_ROWS,     /* with the details; that report has its top rows */
    KEPT_WITH_NODES,   /* in a second stored report, since it grows with the run */
};

struct analysis;

/* What `view=NAME` adds to an answer of /v1/query. */
struct view {
    const char *name;
    const char *keys;
    json_t *(*build)(const struct analysis *analysis); /* those, or NULL when out of memory */
    unsigned needs;                                    /* a set of view_need */
    enum view_kept kept;
    bool in_summary;     /* and so in the page */
    bool in_page;        /* the answer that the HTML page is drawn from */
    bool is_binned;      /* for drawing; it repeats what other views have, so "all" lacks it */
    bool whole_run_only; /* with a region it is refused if named, and else left out */
    const char *brings;  /* the names of views that come with it, for as long as they are kept */
    const struct view_table *tables;
};

enum { VIEWS_MOST = 64, VIEW_TABLES_MOST = 128, VIEW_COLUMNS_MOST = 128 };

/* In the order of the answer's keys, and ended by NULL. A set of views has a bit for each. */
extern const struct view *const views[];

static inline uint64_t view_bit(size_t index)
{
    return UINT64_C(1) << index;
}

uint64_t views_kept(enum view_kept kept);
unsigned views_needs(uint64_t set);
uint64_t views_brought(uint64_t set);

/* Deletes the keys of the unwanted views from an answer, but for those that a wanted one has. */
void views_remove(json_t *report, uint64_t unwanted, uint64_t wanted);

/* Of every view. Each row begins with a name, for choice_find. */
struct view_tables {
    size_t count;
    struct named_table {
        const char *name;
        const struct view_table *table;
    } rows[VIEW_TABLES_MOST];
};

struct view_tables view_tables_in_text(void);
struct view_tables view_tables_in_page(void);

/* NULL for a table that no view lists. */
const struct view *view_of_table(const struct view_table *table);

static inline const char *view_table_key(const struct view_table *table)
{
    return table->key ? table->key : table->name;
}

/* A table's columns, in its order and with its hidden ones marked. */
struct view_columns {
    struct column of[VIEW_COLUMNS_MOST + 1];
};

struct view_columns view_table_columns(const struct view_table *table);

/* The groups of a hung run, as `aggctl top` also shows them. */
extern const struct column hang_text[];
