/* clock_offsets.h - how two parts' clocks differ at some moment, and how well that is known. */
#pragma once

#include "aggregatord/analysis/waits/matching.h"

struct clock_offsets;

struct clock_offset {
    double offset_s;
    double error_s; /* either way; infinite if nothing bounds it */
};

struct clock_offsets *clock_offsets_create(const struct membership *membership,
                                           const struct matching *matching, struct arena *arena,
                                           struct error *err);

/* The part on whose clock a meeting's members are best compared. */
uint32_t clock_offsets_reference(struct meeting meeting);

/* What to add to an age of the part `from` to have it on the clock of `to`. */
struct clock_offset clock_offsets_at(const struct clock_offsets *offsets, uint32_t from,
                                     uint32_t to, double age_s);
