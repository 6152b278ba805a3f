/* tables.h - the reports' tables side by side: a row for each figure of each item, such as a node
 * or a function. */
#pragma once

#include "aggregatord/analysis/compare/change.h"
#include "aggregatord/analysis/views/column.h"

struct compare_figure {
    const char *key; /* NULL ends the list */
    const char *label;
    enum unit unit;
    enum presence presence; /* in text; SHOW_IF_KNOWN asks that A and a side beside it have it */
    const char *text_label; /* if it is not the label; empty where the title says it */
};

struct gathering;

/* The one description of a table, for JSON, text, CSV and the page. */
struct compare_table {
    const char *key;                             /* NULL ends the list */
    const char *source;                          /* the key of its rows in a report */
    const char *name, *detail;                   /* the members that tell those rows apart */
    int (*gather)(const struct gathering *from); /* in place of those */
    const struct compare_figure *figures;
    bool absent_is_zero; /* in a source that has other rows */
    bool for_equal_work; /* and the largest change first */
    struct {
        const char *title;
        const char *joint;     /* between a row's name and its detail */
        const char *only_with; /* it says nothing new unless this table has `least` items */
        size_t least;
        bool needs_nodes; /* it repeats other tables unless a side has several */
    } text;
    struct {
        const char *title, *name_heading, *detail_heading;
    } page;
};

extern const struct compare_table compare_tables[];

/* A name_list.h of the tables that the page shows first. */
#define COMPARE_FIRST_IN_PAGE "summary functions hotspots"

/* Adds every table to the document. `changes` has a row for each side. */
int compare_add_tables(json_t *document, const struct side *sides, const struct change *changes,
                       size_t count);
