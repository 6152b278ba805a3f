/* view.h - the views of a run, in each format. */
#pragma once

#include "client/aggctl/text/format.h"

#include <stdint.h>

struct view;

const struct view *view_find(const char *name, struct error *err);

/* The `view` parameter of /v1/query whose answer holds this view. */
const char *view_parameter(const struct view *view);

/* Fails for a view that is not kept by region. */
int view_check_region(const struct view *view, struct error *err);

/* `limit` is the rows of each table in text; 0 for all. */
int view_print(FILE *out, const struct view *view, json_t *report, enum format format,
               uint64_t limit, struct error *err);
