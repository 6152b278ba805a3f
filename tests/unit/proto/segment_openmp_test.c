#include "proto/segment_openmp.h"

#include <criterion/criterion.h>
#include <stdlib.h>

Test(segment_openmp, it_adds_up_each_stretch_of_work_over_the_size_of_its_team)
{
    enum { STRETCHES = 1000 };
    unsigned seed = 7;
    uint64_t work = 0, window = UINT64_C(1) << 55;
    double expected = 0;
    for (int i = 0; i < STRETCHES; i++) {
        const uint32_t threads =
            i % 7 ? 1 + (uint32_t)rand_r(&seed) % SEGMENT_WORK_SLOTS : SEGMENT_WORK_SLOTS;
        const uint64_t stretch = (uint64_t)rand_r(&seed);
        window += (uint64_t)rand_r(&seed);
        work = slot_started(work, window, threads);
        window += stretch;
        expected += (double)stretch / threads;
        const uint64_t running = slot_read(work, window);
        work = slot_stopped(work, window);
        cr_assert_eq(slot_read(work, 2 * window), running);
        cr_assert_float_eq((double)running, expected, (i + 1.0) * SLOT_TICKS_A_STEP);
    }
}

Test(segment_openmp, a_reader_whose_clock_is_behind_sees_no_work)
{
    cr_assert_eq(slot_read(slot_started(0, 1000000, 4), 999000), 0);
}
