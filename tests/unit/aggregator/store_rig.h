/* store_rig.h - a temporary store, inside one transaction, and records to give it. */
#pragma once

#include "aggregatord/store/runs/load.h"

#include <criterion/criterion.h>

enum { RIG_MOST_RANKS = 64 };

/* A part with the ranks from `first` on. Each has made as many calls as the record's
 * sequence number. */
struct rig_part {
    uint64_t id;
    uint32_t first;
    uint32_t ranks;
    uint32_t world_size;
    uint32_t processes; /* parts with the same number hold the same processes */
    uint32_t uid;
    uint64_t invocation;
    uint64_t start_s;
    char *step; /* or NULL */
    char *job;  /* or NULL for "1" */
};

enum rig_record { RIG_TOTALS, RIG_DETAIL, RIG_FINAL, RIG_TIMELINE };

struct reader rig_open(void);
void rig_close(const struct reader *rig);

/* The frame's size, or 0 if it was refused. */
size_t rig_send(const struct reader *rig, struct rig_part part, enum rig_record record,
                uint64_t sequence);

/* Sends the part's final record and returns its run's number. */
int64_t rig_place(const struct reader *rig, struct rig_part part);

/* -1 for NULL or no row. */
int64_t rig_integer(const struct reader *rig, const char *sql);

void rig_write_summaries(const struct reader *rig);
