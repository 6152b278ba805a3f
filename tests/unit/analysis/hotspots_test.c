#include "aggregatord/analysis/hotspots/by_function.h"

#include "aggregatord/analysis/compare/side.h"
#include "aggregatord/analysis/views/unsampled.h"

#include <criterion/criterion.h>
#include <math.h>

#define assert_near(value, expected) cr_assert_float_eq(value, expected, 1e-9)

/* Ranks 0, 4 and 8 solve, and rank 9 is another program. Each place is [module, offset, main,
 * others, function]. */
static const char samples[] =
    "{\"hotspot_modules\": [{\"module\": \"/bin/sea\"}], \"hotspot_ranks\": ["
    "{\"rank\": 0, \"program\": \"sea\", \"compute_s\": 4, \"period_s\": 0.005,"
    " \"rows\": [[\"mpi\", \"MPI_Wait\", 5, 0]],"
    " \"places\": [[0, 16, 3, 0, \"solve\"], [0, 32, 1, 2, \"solve\"]]},"
    "{\"rank\": 4, \"program\": \"sea\", \"compute_s\": 9, \"period_s\": 0.005, \"rows\": [],"
    " \"places\": [[0, 16, 1, 0, \"solve\"], [0, 32, 4, 0, \"solve\"], [0, 64, 4, 0, \"ice\"]]},"
    "{\"rank\": 8, \"program\": \"sea\", \"compute_s\": 4, \"period_s\": 0.005, \"rows\": [],"
    " \"places\": [[0, 48, 4, 0, \"solve\"]]},"
    "{\"rank\": 9, \"program\": \"io\", \"compute_s\": 1, \"period_s\": 0.005, \"rows\": [],"
    " \"places\": [[0, 0, 1, 0, null]]}]}";

Test(hotspots, places_add_up_within_a_rank_before_the_spread_is_taken)
{
    json_t *report = json_loads(samples, 0, NULL);
    cr_assert_eq(hotspots_by_function(report, true), 0);
    const json_t *rows = json_object_get(report, "hotspots");
    const json_t *solve = json_array_get(rows, 0), *ice = row_named(rows, "function", "ice");
    assert_near(member_number(solve, "time_s"), 15);
    assert_near(member_number(solve, "time_pct"), 60);
    assert_near(member_number(solve, "max_s"), 6);
    assert_near(member_number(solve, "min_rank"), 8);
    assert_near(member_number(solve, "slowest_extra_s"), 1);
    assert_near(json_number_value(json_array_get(json_object_get(solve, "main_by_rank_s"), 1)), 5);
    assert_near(member_number(ice, "ranks"), 3);
    assert_near(member_number(ice, "min_s"), 0);
    cr_assert(row_named(rows, "function", "(unnamed code in sea)"));
    cr_assert_str_eq(json_string_value(json_array_get(json_object_get(report, "hotspot_notes"), 0)),
                     "Rank 4 is the slowest of those sampled. It computes 5.00 s longer than the "
                     "mean of its program's others: 4.00 s more in ice, 1.00 s more in solve.");
    json_decref(report);
}

static const struct sampled_rank writer = {.compute_s = 10,
                                           .sampled_share = 1,
                                           .code = {4, 6},
                                           .in_mpi = {5, 0},
                                           .cpu = {11, 7},
                                           .blocked_s = 2,
                                           .blocked_max_s = 2.5,
                                           .core_wait_s = 6,
                                           .openmp_idle_s = NAN};

Test(hotspots, what_samples_leave_is_divided_by_the_ranks_clocks)
{
    const struct unsampled rest = unsampled_of(&writer);
    assert_near(rest.rows[UNSAMPLED_BLOCKED].main_s, 2);
    assert_near(rest.rows[UNSAMPLED_KERNEL].main_s, 1);
    assert_near(rest.rows[UNSAMPLED_CORE_WAIT].main_s, 3);
    assert_near(rest.rows[UNSAMPLED_KERNEL].others_s, 1);
}

Test(hotspots, missed_time_never_passes_for_the_kernels)
{
    struct sampled_rank rank = writer;
    rank.sampled_share = 0.5;
    const struct unsampled rest = unsampled_of(&rank);
    assert_near(rest.rows[UNSAMPLED_MISSED].main_s, 5);
    assert_near(rest.rows[UNSAMPLED_UNDIVIDED].main_s, 1);
    assert_near(rest.rows[UNSAMPLED_KERNEL].main_s + rest.rows[UNSAMPLED_KERNEL].others_s, 0);
}

Test(hotspots, a_nanosecond_of_rounding_is_not_missed_time)
{
    struct sampled_rank rank = writer;
    rank.sampled_share = 1 - 1e-10;
    cr_assert_eq(unsampled_of(&rank).rows[UNSAMPLED_MISSED].main_s, 0);
}
