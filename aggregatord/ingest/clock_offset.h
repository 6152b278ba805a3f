/* clock_offset.h - how far a node's wall clock is ahead of ours, from the times in its Hellos. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { CLOCK_OFFSET_READINGS = 4 };

struct clock_readings {
    double readings_s[CLOCK_OFFSET_READINGS];
    size_t count;
};

void clock_offset_add(struct clock_readings *offset, uint64_t theirs_ns, uint64_t ours_ns);

/* A Hello's transit time can only lower a reading, so this is the highest of the last few. */
double clock_offset_s(const struct clock_readings *offset);
