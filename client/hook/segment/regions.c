#include "client/hook/segment/regions.h"

#include "client/hook/segment/rows.h"

/* The first unused row if it has none. */
static uint32_t row_of(const struct segment_marks *marks, uint32_t number)
{
    uint32_t row = 0;
    while (row < marks->regions_used && marks->regions[row].number != number)
        row++;
    return row;
}

static void set_open(struct segment_marks *marks, uint32_t row, const struct segment_clocks *clocks,
                     bool open)
{
    struct segment_region *region = &marks->regions[row];
    const uint32_t bit = UINT32_C(1) << row;
    SEGMENT_SET(region->window, stopwatch_set(region->window, clocks->window_ticks, open));
    SEGMENT_SET(region->paused, stopwatch_set(region->paused, clocks->paused_ticks, open));
    SEGMENT_SET(marks->open_regions, open ? marks->open_regions | bit : marks->open_regions & ~bit);
}

void regions_open(struct regions_writer *regions, uint32_t number,
                  const struct segment_clocks *clocks, bool counts_as_entry)
{
    struct segment_marks *marks = regions->marks;
    const uint32_t row = row_of(marks, number);
    if (row == SEGMENT_REGIONS) {
        SEGMENT_ADD(marks->refused_entries, counts_as_entry);
        return;
    }
    if (row == marks->regions_used) {
        marks->regions[row].number = number;
        SEGMENT_ADD(marks->regions_used, 1);
    }
    SEGMENT_ADD(marks->regions[row].entries, counts_as_entry);
    if (regions->depths[row]++ == 0)
        set_open(marks, row, clocks, true);
}

void regions_close(struct regions_writer *regions, uint32_t number,
                   const struct segment_clocks *clocks)
{
    const uint32_t row = row_of(regions->marks, number);
    if (row < regions->marks->regions_used && regions->depths[row] > 0 &&
        --regions->depths[row] == 0)
        set_open(regions->marks, row, clocks, false);
}
