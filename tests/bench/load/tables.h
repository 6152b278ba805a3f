/* tables.h - what the ranks of a simulated part have counted by a given age. */
#pragma once

#include "proto/codec.h"

enum { NODE_RANKS = 64, SITES = 100, MOST_RECORD_POINTS = 64 };

/* The ranks of one run on one node. */
struct subject {
    uint64_t job; /* also the seed of the run's numbers */
    uint32_t world_size;
    uint32_t first_rank;
    uint32_t ranks;
    uint64_t start_unix_ns;
    const char *node;
    uint64_t slow_rank; /* one that is hardly ever in MPI; 0 for none */
};

struct counted {
    uint64_t calls;
    uint64_t sent_bytes;
};

struct counted tables_counted(const struct subject *subject, uint64_t age_ns);

struct tables;

/* Totals and details get `padding_pct` more bytes, in a field that no reader knows. */
struct tables *tables_create(uint64_t padding_pct, struct error *err);
void tables_destroy(struct tables *tables);

/* Each result lasts until the next call. */
Wire__Record *tables_state(struct tables *tables, const struct subject *subject,
                           const struct frame_header *header, uint64_t age_ns);
Wire__Record *tables_timeline(struct tables *tables, const struct subject *subject,
                              const uint64_t *ages_ns, size_t points);
