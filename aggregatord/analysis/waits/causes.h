/* causes.h - tells what held each rank in MPI at each instant. */
#pragma once

#include "aggregatord/analysis/waits/notes.h"

/* Gives the notes their parts and origins. */
int causes_find(const struct run_notes *all, struct error *err);
