/* causes.h - tells what held each rank in MPI at each instant. */
#pragma once

#include "aggregatord/analysis/waits/notes.h"

/* Gives the notes their parts and origins. `clock_error_s` is by how much, in the mean, a message
 * from another node seemed to arrive before it was sent; 0 if none did. */
int causes_find(const struct run_notes *all, double *clock_error_s, struct error *err);
