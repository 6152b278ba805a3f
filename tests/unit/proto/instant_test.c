#include "proto/instant.h"

#include <criterion/criterion.h>
#include <math.h>

enum { SEEDS = 20, CELL_NS = 1 << INSTANT_CELL_BITS };

static uint64_t some_ns(uint64_t seed)
{
    return hash_mix_word(seed, 1) >> (2 + seed % 40);
}

Test(instant, each_cell_of_a_level_has_one_instant_so_the_levels_nest)
{
    enum { LEVELS = 10 };
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const uint64_t first = some_ns(seed) >> INSTANT_CELL_BITS >> LEVELS << LEVELS;
        for (uint32_t level = 0; level <= LEVELS; level++) {
            uint32_t found = 0;
            for (uint64_t id = first; id < first + (1 << LEVELS); id++)
                if (instant_rarity(id) >= level * INSTANT_STEPS)
                    cr_assert_eq((id - first) >> level, found++);
            cr_assert_eq(found, 1U << (LEVELS - level));
        }
        cr_assert_eq(instant_time_ns(first) / CELL_NS, first);
    }
}

Test(instant, the_next_is_the_first_that_is_rare_enough)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        for (uint32_t threshold = 0; threshold < 8 * INSTANT_STEPS; threshold++) {
            const uint64_t ns = some_ns(seed) + threshold * UINT64_C(12345);
            uint64_t id = ns / CELL_NS;
            while (instant_time_ns(id) < ns || instant_rarity(id) < threshold)
                id++;
            cr_assert_eq(instant_next(ns, threshold), id);
            cr_assert_eq(instant_next(instant_time_ns(id), threshold), id);
            cr_assert_gt(instant_next(instant_time_ns(id) + 1, threshold), id);
        }
}

Test(instant, every_threshold_has_a_next_instant)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        for (uint32_t threshold = 0; threshold < INSTANT_RARITY_LIMIT; threshold++) {
            const uint64_t id = instant_next(some_ns(seed), threshold);
            cr_assert_geq(instant_time_ns(id), some_ns(seed));
            cr_assert(instant_rarity(id) >= threshold && instant_rarity(id) < INSTANT_RARITY_LIMIT);
        }
}

Test(instant, each_step_leaves_out_an_eighth_of_a_level)
{
    enum { CELLS = 1 << 17 };
    for (uint32_t threshold = 0; threshold < 3 * INSTANT_STEPS; threshold++) {
        double kept = 0;
        for (uint64_t id = 0; id < CELLS; id++)
            kept += instant_rarity(id) >= threshold;
        const double of_level = CELLS >> threshold / INSTANT_STEPS;
        cr_expect_float_eq(kept / of_level, 1 - threshold % INSTANT_STEPS / 8.0, 0.01);
    }
}

/* Chi-squared of the instants' phases in a loop of that period. */
static double unevenness(uint64_t ns, uint32_t threshold, uint64_t period_ns)
{
    enum { PHASES = 8, EACH = 128 };
    double counts[PHASES] = {0}, sum = 0;
    for (int i = 0; i < PHASES * EACH; i++, ns++) {
        ns = instant_time_ns(instant_next(ns, threshold));
        counts[ns % period_ns * PHASES / period_ns]++;
    }
    for (int phase = 0; phase < PHASES; phase++)
        sum += pow(counts[phase] - EACH, 2) / EACH;
    return sum;
}

Test(instant, they_fall_in_step_with_no_loop)
{
    const double once_in_a_million = 41; /* by chance, with 7 degrees of freedom */
    for (uint32_t threshold = 0; threshold < 16 * INSTANT_STEPS; threshold += 7) {
        const uint64_t cell_ns = (uint64_t)CELL_NS << threshold / INSTANT_STEPS;
        const uint64_t periods_ns[] = {8,           1000,    1000000,     CELL_NS,     cell_ns / 2,
                                       cell_ns - 1, cell_ns, 2 * cell_ns, 3 * cell_ns, 8 * cell_ns};
        for (size_t p = 0; p < sizeof periods_ns / sizeof *periods_ns; p++)
            cr_expect_lt(unevenness(some_ns(threshold), threshold, periods_ns[p]),
                         once_in_a_million, "threshold %u, period %zu", threshold, p);
    }
}
