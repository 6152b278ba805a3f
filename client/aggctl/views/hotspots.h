/* hotspots.h - the view of that name: its functions come from the files on this machine. */
#pragma once

#include "client/aggctl/text/table.h"
#include "common/error.h"

struct source;

/* Turns the answer's samples, if it has any, into `hotspots`. With `by_rank`, each of those has
 * `main_by_rank_s`: the main thread's time on each of `hotspot_ranks`. */
int hotspots_resolve(json_t *report, bool by_rank, struct error *err);

/* For an answer to another view, with no filter: asks for the hotspots, if the run has any. */
int hotspots_fetch(struct source *source, json_t *report, struct error *err);

/* Both return -1 if out of memory. The second prints nothing for a run without any. */
int hotspots_print(FILE *out, json_t *report, uint64_t limit);
int hotspots_print_any(FILE *out, json_t *report, uint64_t limit);
