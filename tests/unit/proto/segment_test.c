#include "proto/segment.h"

#include <criterion/criterion.h>
#include <stdlib.h>

Test(segment, random_pauses_agree_with_counting_each_tick)
{
    enum { FROM = 50, LENGTH = 200, TICKS = 600 };
    const struct segment_window planned = {FROM, FROM + LENGTH, SEGMENT_CAP_TIME};
    for (unsigned seed = 1; seed <= 100; seed++) {
        unsigned random = seed;
        uint64_t pause = 0, collected = 0, paused = 0;
        for (uint64_t now = 0; now < TICKS; now++) {
            const struct segment_clocks clocks =
                segment_clocks_at(planned, (struct segment_stop){0}, pause, now);
            cr_assert(clocks.window_ticks == collected && clocks.paused_ticks == paused);
            if (collected == LENGTH)
                continue;
            if (rand_r(&random) % 20 == 0)
                pause = stopwatch_set(pause, now > FROM ? now - FROM : 0, !stopwatch_runs(pause));
            *(stopwatch_runs(pause) ? &paused : &collected) += now >= FROM;
        }
    }
}
