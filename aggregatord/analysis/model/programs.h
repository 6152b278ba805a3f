/* programs.h - tell the programs of an MPMD run apart, and give each a name of its own. */
#pragma once

#include "aggregatord/analysis/model/membership.h"

/* Fills membership->programs, and the program of each of membership->ranks. */
int programs_name(struct membership *membership, struct arena *arena, struct error *err);

/* The name of a row's program, unless another in the run has the same. */
const char *programs_plain_name(const Wire__Programs *programs, uint32_t row);
