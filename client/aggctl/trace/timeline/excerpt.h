/* excerpt.h - as much of a trace as a page can hold. The calls of one stretch of time are kept one
 * by one, with their messages. That stretch shrinks about its focus until they are few enough, and
 * outside it a thread's short calls are summed by intervals. */
#pragma once

#include "aggregatord/analysis/replay/visitor.h"

#include <stdbool.h>

/* page/trace_calls.js has the same order. What remains of an entry's time is compute. */
enum entry_part {
    ENTRY_WAIT,
    ENTRY_TRANSFER,
    ENTRY_FILE,
    ENTRY_UNCLASSIFIED,
    ENTRY_LIFECYCLE,
    ENTRY_GAP,
    ENTRY_PART_COUNT
};

enum { ENTRY_SUM = 0 }; /* the kind of an entry that sums `count` others */

struct excerpt_entry {
    uint64_t start_ns, end_ns;
    uint64_t parts_ns[ENTRY_PART_COUNT];
    uint64_t bytes;
    uint32_t kind;
    uint32_t count; /* of a call's operations, of its polls, or of the events that a gap lacks */
    int32_t peer, tag, cause;
};

struct excerpt_row {
    struct excerpt_entry *entries; /* in order of time */
    size_t count;
};

struct excerpt_message {
    uint64_t sent_ns, received_ns, bytes;
    uint32_t sender, receiver; /* rows */
    int32_t tag;
};

struct excerpt {
    /* The caller sets these, and zeroes the rest. */
    struct excerpt_row *rows;
    size_t row_count;
    size_t most_calls;
    uint64_t focus_ns, interval_ns;

    uint64_t from_ns, until_ns; /* the stretch, once it has shrunk */
    bool has_shrunk;
    size_t calls; /* in it */
    struct excerpt_message *messages;
    size_t message_count;
};

/* These return -1 if out of memory. */
int excerpt_add_entry(struct excerpt *excerpt, size_t row_index, const struct excerpt_entry *entry);
int excerpt_add_message(struct excerpt *excerpt, const struct excerpt_message *message);

void excerpt_finish(struct excerpt *excerpt);
void excerpt_clear(struct excerpt *excerpt);
