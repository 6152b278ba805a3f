/* causes.h - tells what held each rank in MPI at each instant. */
#pragma once

#include "aggregatord/analysis/waits/notes.h"

/* Gives the notes their parts and origins. */
int causes_find(const struct run_notes *all, struct error *err);

/* Causes depend on no filter, so they can be taken from the notes of the same run's other figures.
 */
void causes_copy(const struct run_notes *all, const struct instant_note *judged);
