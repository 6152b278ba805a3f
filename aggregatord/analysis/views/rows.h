/* rows.h - the keys of docs/reference/api.md, from the figures.
 * Each function returns a new object with the keys that it adds, or NULL when out of memory. */
#pragma once

#include "aggregatord/analysis/figures/breakdowns.h"
#include "aggregatord/analysis/findings/findings.h"
#include "aggregatord/analysis/network/identify.h"

#include <jansson.h>

struct analysis {
    const struct figures *figures;
    const struct figures *whole;         /* without the filter */
    const struct timeline *fine;         /* NULL for a view that needs no timeline */
    const struct carrier *carrier;       /* likewise */
    const struct breakdowns *breakdowns; /* NULL for a view that needs none */
    size_t most_sites;                   /* as in the request */
};

json_t *rows_heading(const struct analysis *analysis);
json_t *rows_summary(const struct analysis *analysis);
json_t *rows_functions(const struct analysis *analysis);
json_t *rows_ranks(const struct analysis *analysis);
json_t *rows_late_ranks(const struct analysis *analysis);
json_t *rows_nodes(const struct analysis *analysis);
json_t *rows_counters(const struct analysis *analysis);
json_t *rows_programs(const struct analysis *analysis);
json_t *rows_interconnects(const struct analysis *analysis);
json_t *rows_regions(const struct analysis *analysis);
json_t *rows_peers(const struct analysis *analysis);
json_t *rows_sites(const struct analysis *analysis);
json_t *rows_sizes(const struct analysis *analysis);
json_t *rows_communicators(const struct analysis *analysis);
json_t *rows_samples(const struct analysis *analysis);
json_t *rows_hang(const struct analysis *analysis);
json_t *rows_timeline(const struct analysis *analysis);
json_t *rows_heatmap(const struct analysis *analysis);
json_t *rows_matrix(const struct analysis *analysis);
json_t *rows_throughput(const struct analysis *analysis);

/* The array alone, since two views have it. */
json_t *rows_program_peers(const struct figures *figures);
