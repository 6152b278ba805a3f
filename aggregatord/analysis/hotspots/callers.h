/* callers.h - what the sampled stacks of a report say of each function. */
#pragma once

#include <jansson.h>

/* The members of a frame in `hotspot_frames`. The caller appends the last two: the name, or
 * something else than a text, and whether that is a symbol's. */
enum { FRAME_CALLER, FRAME_MODULE, FRAME_ADDRESS, FRAME_FUNCTION, FRAME_HAS_SYMBOL };

/* An object with a member for each function that is in a stack:
 * `function` and `module_row`; `callees_s`, the time in what it calls; and `callers`, an object
 * with the time under each nearest caller that has a symbol. NULL when out of memory. `cut_share`
 * is of the time in all stacks: in those that lack their outer frames. NaN with none. */
json_t *callers_by_function(const json_t *report, double *cut_share);

/* Replaces each of the ranks' stacks by an array of its time and then its functions, from the
 * innermost. Returns -1 when out of memory. */
int callers_spell_out(const json_t *report);
