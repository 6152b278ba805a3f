/* speedups.h - the --speedup options. Only aggctl can put names to samples, so it turns functions
 * into shares of each rank's compute time, which /v1/project takes as `parts`. */
#pragma once

#include "common/options.h"

#include <jansson.h>

enum { SPEEDUPS_MOST = sizeof((struct option_texts){0}.items) / sizeof(const char *) };

struct speedups {
    const char *of_all;    /* as typed; NULL if there is none */
    bool has_callees;      /* the run has stacks, so a function is taken with what it calls */
    const json_t *caveats; /* the report's sentences on stacks that are cut or lacking */
    size_t count;
    struct speedup {
        char name[1024];
        double times;
        const char *function; /* the sampled one that the name means */
    } of_functions[SPEEDUPS_MOST];
};

int speedups_parse(struct speedups *speedups, const struct option_texts *typed, struct error *err);

/* From a report whose hotspots have been resolved by rank, and which must outlive the speedups.
 * Release the text with free. */
char *speedups_to_parts(struct speedups *speedups, const json_t *report, struct error *err);

/* After that: puts a sentence on each function first among the projection's assumptions. */
int speedups_explain(const struct speedups *speedups, json_t *projection, struct error *err);
