/* growth.h - how fast each kind of data arrives, and how much history that leaves room for. */
#pragma once

#include "aggregatord/store/sqlite/database.h"

struct growth {
    int64_t timeline_bytes;
    int64_t table_bytes;
    int64_t summary_bytes;
};

/* For the writer. Nothing is counted before the first growth_advance. */
void growth_add(struct database *database, struct growth added);
void growth_advance(struct database *database, double now_s);

/* What this connection adds from now on is not counted. */
void growth_stop_counting(struct database *database);

/* Over the last 7 to 8 days, or as many as there have been. */
struct growth_rates {
    double measured_s; /* 0 until a run has ended in that time */
    double timeline_bytes_per_s;
    double table_bytes_per_s;
    double summary_bytes_per_s;
};

struct growth_rates growth_rates(struct database *database, double now_s);

/* What it would take to keep every run whole for so long. */
double growth_bytes_in(const struct growth_rates *rates, double seconds);

struct history {
    double timelines_s;
    double tables_s;
    double summaries_s;
};

/* How far back each kind goes once eviction keeps pace with these rates. */
struct history growth_history(const struct growth_rates *rates, double room_bytes,
                              double max_age_s);
