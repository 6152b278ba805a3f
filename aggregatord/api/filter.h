/* filter.h - the parameters that choose runs, in /v1/jobs and /v1/losses. */
#pragma once

#include "aggregatord/api/parameters.h"
#include "aggregatord/api/request.h"

/* A row takes about 3 kB until the answer is written. */
enum { FILTER_DEFAULT_LIMIT = 50, FILTER_MOST_ROWS = 100000 };

struct filter {
    struct selection selection; /* without the state */
    const char *state;          /* or NULL */
    uint64_t limit;
    bool is_empty; /* it names a job that the caller cannot find */
};

int filter_read(const struct api_context *api, struct parameters *parameters, struct filter *filter,
                struct error *err);
