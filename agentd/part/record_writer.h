/* record_writer.h - gives a part's records their sequence numbers, and fits them to its cap. */
#pragma once

#include "agentd/base/loss_log.h"
#include "agentd/part/byte_cap.h"
#include "agentd/part/timeline.h"

/* Where records go: the spool, or a results folder. `keep` returns -1 if the record is lost. A
 * folder never drops a record, so it has `touch`, a heartbeat that takes no room. A spool has a
 * largest record, and `hold`, which adds jitter before each detail of a run of so many ranks. */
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
    struct cpu_topology *topology;
};

struct record_writer {
    const struct part_services *services;
    uint64_t id;
    uint64_t sequence;
    uint64_t timelines;
    size_t largest_bytes; /* of its totals records and details */
    struct byte_cap cap;
};

enum write_outcome { WRITE_KEPT, WRITE_LOST, WRITE_NO_ROOM };

/* A totals record or a detail. A detail gives up its cheapest rows to fit a frame and the sink, and
 * unless it is routine, to fit the byte cap. */
enum write_outcome record_writer_write_state(struct record_writer *writer,
                                             const struct record_source *source,
                                             enum frame_kind kind, enum byte_cap_claim claim);

/* Points that have no room are left to interpolation. */
void record_writer_write_timeline(struct record_writer *writer, const struct record_source *source,
                                  struct part_timeline *timeline, enum byte_cap_claim claim);

/* For a part with no rank being collected. If it may be the last, a folder gets the totals too. */
void record_writer_idle_totals(struct record_writer *writer, const struct record_source *source,
                               bool may_be_last);

/* The last records. `detailed` says that a detail has named all of the ranks. */
void record_writer_finish(struct record_writer *writer, const struct record_source *source,
                          struct part_timeline *timeline, bool detailed);
