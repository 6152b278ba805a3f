/* eviction.h - which run gives up what, and when. It works inside the writer's transaction. */
#pragma once

#include "aggregatord/store/retention/space.h"

struct eviction {
    struct shares shares;
    double now_s; /* on the store's clock */
    double now_unix_s;
    double max_age_s;
    bool await_summaries; /* wait for due summaries, rather than evict protected runs */
};

enum eviction_result {
    EVICTION_DONE,
    EVICTION_UNFINISHED,
    EVICTION_WAITING,   /* for a summary */
    EVICTION_EXHAUSTED, /* space is tight, and only running runs' totals and tables are left */
};

/* Does about as much work as deleting `rows` plain rows. */
enum eviction_result eviction_slice(struct database *database, const struct eviction *eviction,
                                    size_t rows);

/* How many runs are past that age, and still there. */
int64_t eviction_count_expired(struct database *database, double now_s, double max_age_s);
