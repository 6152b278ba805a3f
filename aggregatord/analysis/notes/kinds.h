/* kinds.h - the notes that notes.c takes from other files. Each adds nothing if all is well. */
#pragma once

#include "aggregatord/analysis/network/identify.h"

#include <jansson.h>

typedef void note_writer(struct sentence *note, const struct figures *figures);

note_writer note_port_gaps, note_port_errors, note_congestion, note_shared_nodes; /* ports.c */
note_writer note_timeline_gaps, note_old_tables;                                  /* timeline.c */
note_writer note_openmp_gaps, note_openmp_ranks;                                  /* openmp.c */
note_writer note_suspension, note_serial_phase;                                   /* stalls.c */
note_writer note_accelerators;                                                    /* counters.c */

void note_faster_port(struct sentence *note, const struct figures *whole,
                      const struct identified_network *network);

/* Why ranks under --hotspots have no samples, or not all. Returns -1 when out of memory. */
int notes_add_sampling(json_t *notes, const struct figures *figures);

/* Appends the note unless it is empty. Returns -1 when out of memory. */
int notes_add(json_t *notes, const struct sentence *note);
