/* html.h - a report or a comparison as one HTML file, which the scripts of page/ draw. */
#pragma once

#include "common/options.h"

#include <jansson.h>

/* The `view` parameter of /v1/query that gives whatever is left of a page's data. */
#define PAGE_VIEW "page"

struct option_spec html_option(const char **path);

/* Refuses a --format beside -o, and a path that cannot be written, before the slow work. */
enum exit_status html_check(const char *path, const char *format_name, struct error *err);

/* Both cut the document's long tables. */
int html_write_report(const char *path, json_t *report, struct error *err);
int html_write_comparison(const char *path, json_t *comparison, const json_t *reports,
                          struct error *err);
