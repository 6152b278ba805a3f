/* part.h - the ranks of one run on this node: when they are read, and the records they make.
 * Instants are on CLOCK_MONOTONIC. */
#pragma once

#include "agentd/part/record_writer.h"

struct part;

/* A part needs a rank before anything else is asked of it. `user` stays the caller's, who may
 * rewrite it.*/
struct part *part_create(const struct part_services *services, const char *user, struct error *err);
void part_destroy(struct part *part);

/* How far from the part's start the rank left MPI_Init; UINT64_MAX if it cannot belong here. */
uint64_t part_distance_ns(const struct part *part, const struct rank *rank);

/* Takes the rank, unless it fails. */
int part_add(struct part *part, struct rank *rank, uint64_t now_ns, struct error *err);
struct rank *const *part_ranks(const struct part *part, size_t *count);

enum part_urgency {
    PART_WHEN_DUE,
    PART_CHANGES_NOW, /* a detail now, if a rank has joined or ended since the last */
    PART_DETAIL_NOW,
};

/* Reads the ranks and writes what is due. Returns when more will be, or PART_OVER after its last
 * record. */
#define PART_OVER UINT64_MAX
uint64_t part_advance(struct part *part, uint64_t now_ns, enum part_urgency urgency);

uint64_t part_id(const struct part *part);

/* Has all of the part's ranks traced for that time, and then gives the sink an empty, final frame
 * of the kind FRAME_TRACE. A window that starts within SEGMENT_STOP_NOTICE_MS is put off until
 * then, and keeps its length. Call part_advance next. */
void part_trace_window(struct part *part, uint64_t from_ns, uint64_t until_ns);

size_t part_live_ranks(const struct part *part);

/* Another run has ranks on the node now. */
void part_note_sharing(struct part *part);

bool part_has_unwritten_changes(const struct part *part);
