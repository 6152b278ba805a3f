/* record_writer.h - a part's records on their way out: numbered, fitted to the budget, and handed
 * over.
 */
#pragma once

#include "agentd/base/loss_log.h"
#include "agentd/part/byte_cap.h"
#include "agentd/part/timeline.h"

/* Where records go: the spool, or a results folder. `keep` returns -1 if the record is lost.
 * A folder keeps every record for good, so it has `touch`, a sign of life that takes no room.
 * A spool has `hold`, which comes before each detail of a run of so many ranks, and a largest
 * record. */
struct sink {
    int (*keep)(void *context, const struct frame *frame);
    void *context;
    void (*touch)(void *context);
    void (*hold)(void *context, uint32_t world_size);
    uint64_t (*largest_bytes)(void *context);
};

/* What all parts share. */
struct part_services {
    const char *node;
    struct ports *ports;
    struct codec *codec;
    struct sink sink;
    struct loss_log *loss_log;
    struct topology *topology;
};

struct journal {
    const struct part_services *services;
    uint64_t id;
    uint64_t sequence;
    uint64_t timelines;
    struct budget budget;
};

enum journal_outcome { JOURNAL_KEPT, JOURNAL_LOST, JOURNAL_NO_ROOM };

/* A tick or a detail. A detail gives up its cheapest rows to fit a frame and the sink, and unless
 * it is routine, to fit the budget. */
enum journal_outcome journal_write_state(struct journal *journal,
                                         const struct record_source *source, enum frame_kind kind,
                                         enum budget_claim claim);

/* Points that have no room are left to interpolation. */
void journal_write_timeline(struct journal *journal, const struct record_source *source,
                            struct timeline *timeline, enum budget_claim claim);

/* For a part with no rank being collected. If it may be the last, a folder gets the totals too. */
void journal_idle_tick(struct journal *journal, const struct record_source *source,
                       bool may_be_last);

/* The last records. `introduced` says that a detail has named all of the ranks. */
void journal_finish(struct journal *journal, const struct record_source *source,
                    struct timeline *timeline, bool introduced);
