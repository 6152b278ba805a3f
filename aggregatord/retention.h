/* retention.h - from the settings to the limits in force, at a start and at each reload. */
#pragma once

#include "aggregatord/store/retention/limits.h"
#include "aggregatord/store/sqlite/open.h"

struct retention {
    struct store_limits limits;
    struct store_limits last; /* 0 where it is not known */
    bool has_default_size;
    uint64_t used_bytes; /* in the database */
    uint64_t trace_bytes;
    int64_t expired_runs; /* counted only if the age changes */
    int64_t runs;         /* and this only if there are any */
};

/* Only reads. Works out the default size if none is asked for. `last` is NULL at a start, where the
 * database remembers it. */
int retention_plan(struct retention *plan, const struct owned_file *file,
                   const struct store_limits *asked, const struct store_limits *last,
                   struct error *err);

/* A line for each limit that changes, with what that deletes. */
void retention_log(const struct retention *plan);
