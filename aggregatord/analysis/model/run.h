/* run.h - one run, put together from its parts' records. No I/O and no clock. */
#pragma once

#include "aggregatord/analysis/model/replayed.h"
#include "proto/frame.h"

#include <wire.pb-c.h>

struct run;

struct run *run_create(struct error *err);
void run_destroy(struct run *run);

/* For unpacking a record of this kind into memory that lasts as long as the run needs it. */
ProtobufCAllocator run_allocator(struct run *run, enum frame_kind kind);

/* Takes a checked record that was unpacked with run_allocator. Give a part's
 * records together: its newest detail, then its newest totals record if that is newer, then its
 * timeline records in order, if they are wanted. Parts may come in any order. `silent` says that
 * the part's agent has stopped reporting. */
int run_adopt(struct run *run, const struct frame_header *header, const Wire__Record *record,
              bool silent, struct error *err);

/* For a report with breakdowns: copies the frame of the detail that was adopted last. They stay
 * packed, and are read a part at a time, since unpacked they take several kilobytes a rank. */
int run_keep_frame(struct run *run, const struct frame *frame, struct error *err);
void run_drop_frames(struct run *run);

/* Moves the parts of `other`, which has none of the same, into the run. After a failure both can
 * only be destroyed. */
int run_absorb(struct run *run, struct run *other, struct error *err);

/* Call it once every stored timeline record is adopted: it marks the parts that lost some. */
void run_count_timelines(struct run *run);

/* Leaves the run as if it had been given none. */
void run_drop_timelines(struct run *run);

/* Both are empty for a run that has no trace. */
struct run_trace {
    struct replayed *replayed; /* the run owns it */
    struct error why_not;      /* a clause: why there is none */
};

/* To be filled in before the run's figures are made. */
struct run_trace *run_trace(struct run *run);

/* Of a run or of a rank. */
enum run_state { RUN_RUNNING, RUN_FINISHED, RUN_ABORTED, RUN_LOST, RUN_STATE_COUNT };

const char *run_state_name(enum run_state state);
/* From a Wire__RankState, for a part that is not silent. */
enum run_state run_state_of_rank(uint32_t rank_state);
/* A run's, given which states its ranks have. */
enum run_state run_state_among(const bool has[RUN_STATE_COUNT]);
