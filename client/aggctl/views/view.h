/* view.h - the views of a run, in each format. */
#pragma once

#include "aggregatord/analysis/views/view.h"
#include "client/aggctl/text/format.h"
#include "client/aggctl/text/prose.h"

/* What --view names: a table of the analysis, or "all". */
const struct view_table *view_find(const char *name, struct error *err);

/* Different ones, in the order in which they were named. */
struct view_list {
    size_t count;
    const struct view_table *tables[VIEW_TABLES_MOST + 1];
};

/* The names have commas between them. */
int view_list_parse(struct view_list *list, const char *names, struct error *err);
bool view_list_has(const struct view_list *list, const struct view_table *table);

/* As view_find, for a name that the program itself gives. */
const struct view_table *view_named(const char *name);

/* The names, in lines for --help. */
struct prose view_help(void);

/* The `view` parameter of /v1/query whose answer holds this table. */
const char *view_parameter(const struct view_table *table);

/* Fails for a table that is not kept by region. */
int view_check_region(const struct view_table *table, struct error *err);

/* `limit` is the rows of each table in text; 0 for all. */
int view_print(FILE *out, const struct view_table *table, json_t *report, enum format format,
               uint64_t limit, struct error *err);
int view_list_print(FILE *out, const struct view_list *list, json_t *report, enum format format,
                    uint64_t limit, struct error *err);
