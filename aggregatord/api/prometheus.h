/* prometheus.h - Prometheus's text format, version 0.0.4. */
#pragma once

#include <jansson.h>
#include <sqlite3.h>

#define PROMETHEUS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Start it at zero. Names are given without their prefix. */
struct prometheus_page {
    sqlite3_str *text;
    const char *family;
};

/* A family whose name ends in _total is a counter, and any other a gauge. */
void prometheus_begin_family(struct prometheus_page *page, const char *name, const char *help);

/* `labels` has names and values in turn, up to a NULL; it may be NULL itself. The values may be any
 * UTF-8. A value that is NaN is left out. */
void prometheus_add(struct prometheus_page *page, const char *const *labels, double value);
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The page as a JSON string; NULL if out of memory. */
json_t *prometheus_finish(struct prometheus_page *page);
