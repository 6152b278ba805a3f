#include "aggregatord/ingest/clock_offset.h"

#include "common/units.h"

void clock_offset_add(struct clock_readings *offset, uint64_t theirs_ns, uint64_t ours_ns)
{
    offset->readings_s[offset->count++ % CLOCK_OFFSET_READINGS] =
        (double)(int64_t)(theirs_ns - ours_ns) / NS_PER_S;
}

double clock_offset_s(const struct clock_readings *offset)
{
    double highest = offset->readings_s[0];
    for (size_t i = 1; i < offset->count && i < CLOCK_OFFSET_READINGS; i++)
        if (offset->readings_s[i] > highest)
            highest = offset->readings_s[i];
    return highest;
}
