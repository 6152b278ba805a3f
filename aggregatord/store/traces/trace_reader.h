/* trace_reader.h - a run's trace files as a trace_source, for one thread.
 *
 * It takes 24 bytes a block and a few descriptors, however many parts there are. What is cut,
 * damaged, or not the part's own is passed over and counted. */
#pragma once

#include "aggregatord/analysis/replay/source.h"

struct trace_part {
    uint64_t id;
    const char *node;
    const uint32_t *ranks; /* in ascending order */
    size_t rank_count;
    bool is_growing;   /* so a cut at its end, or a rank that is not listed yet, is no damage */
    uint64_t from, to; /* the stretch of its file that is wanted; `to` may lie past the end */
};

struct trace_reader_settings {
    uint32_t world_size;
    const char *folder; /* has a file for each part. If it is NULL... */
    int fd;             /* ...all parts are in this file, which stays the caller's */
    bool is_excerpt;    /* each stream counts its events from its first block here */
};

struct trace_reader;

struct trace_reader *trace_reader_create(const struct trace_reader_settings *settings,
                                         struct error *err);
void trace_reader_destroy(struct trace_reader *reader);

/* Indexes a part. One that has no file adds nothing. */
int trace_reader_add(struct trace_reader *reader, const struct trace_part *part, struct error *err);

/* After the last part. It lasts as long as the reader, and may have no streams. If there is no
 * block and a file could not be opened, it fails with that cause. */
const struct trace_source *trace_reader_finish(struct trace_reader *reader, struct error *err);

/* The result of trace_reader_finish. */
const struct trace_source *trace_reader_source(const struct trace_reader *reader);
