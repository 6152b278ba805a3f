#include "client/aggctl/text/field.h"
#include "client/aggctl/top/rates.h"
#include "common/units.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static struct rates rates;
static json_t *report;

static void tear_down(void)
{
    rates_release(&rates);
    json_decref(report);
}

TestSuite(rates, .fini = tear_down);

static json_t *rank_of(int rank, const char *state, double wall_s, double mpi_s, double paused_s)
{
    return json_pack("{si ss sf sf sf sf}", "rank", rank, "state", state, "wall_s", wall_s, "mpi_s",
                     mpi_s, "paused_s", paused_s, "mpi_pct", 100 * mpi_s / wall_s);
}

static const json_t *refresh_with(int run, json_t *ranks)
{
    json_decref(report);
    report = json_pack("{ss si so s{ss}}", "job", "1", "run", run, "ranks", ranks, "hang",
                       "odd_ranks", "4-5,9,...");
    cr_assert_eq(rates_update(&rates, report), 0);
    return json_array_get(ranks, 0);
}

static const json_t *refresh(int run, double wall_s, double mpi_s, double paused_s)
{
    return refresh_with(run, json_pack("[o]", rank_of(0, "running", wall_s, mpi_s, paused_s)));
}

static double share_of(const json_t *row)
{
    cr_assert(field_get(row, "recent_mpi_pct"));
    return json_number_value(field_get(row, "recent_mpi_pct"));
}

Test(rates, the_share_forgets_an_earlier_phase_however_reports_come)
{
    unsigned seed = 3;
    for (int run = 1; run <= 100; run++) {
        cr_assert_null(field_get(refresh(run, 100, 90, 0), "recent_mpi_pct"));
        const json_t *row = NULL;
        for (int age_s = 100; age_s < 200; age_s += rand_r(&seed) % 9)
            row = refresh(run, age_s, age_s < 150 ? 0.9 * age_s : 135 + 0.2 * (age_s - 150), 0);
        cr_assert_float_eq(share_of(row), 20, 1e-9);
        cr_assert_geq(json_number_value(field_get(row, "recent_s")), RATES_WINDOW_S);
    }
}

Test(rates, a_paused_rank_has_no_share_and_is_not_said_to_compute)
{
    refresh(1, 10, 5, 0);
    cr_assert_float_eq(share_of(refresh(1, 12, 6, 0)), 50, 1e-9);
    const json_t *row = refresh(1, 12, 6, 4);
    cr_assert_str_eq(field_text(row, "doing"), "paused");
    cr_assert_null(field_get(row, "recent_mpi_pct"));
    cr_assert_str_eq(field_text(refresh(1, 14, 6, 4), "doing"), "outside MPI");
}

Test(rates, a_rank_that_appears_late_does_not_take_another_ranks_past)
{
    refresh_with(1, json_pack("[o]", rank_of(1, "running", 10, 1, 0)));
    const json_t *first = refresh_with(
        1, json_pack("[oo]", rank_of(0, "running", 12, 9, 0), rank_of(1, "running", 12, 2, 0)));
    cr_assert_null(field_get(first, "recent_mpi_pct"));
    cr_assert_float_eq(share_of(report), 50, 1e-9);
}

Test(rates, odd_and_failed_ranks_lead_and_finished_ones_come_last)
{
    refresh_with(1, json_pack("[ooooo]", rank_of(0, "finished", 10, 0, 0),
                              rank_of(1, "running", 10, 8, 0), rank_of(2, "running", 10, 2, 0),
                              rank_of(3, "lost", 10, 9, 0), rank_of(5, "running", 10, 10, 0)));
    json_t *sorted = rates_sorted(field_get(report, "ranks"), ORDER_TROUBLE);
    static const uint64_t expected[] = {5, 3, 2, 1, 0};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        cr_assert_eq(field_count(json_array_get(sorted, i), "rank"), expected[i]);
    json_decref(sorted);
    cr_assert_eq(field_count(json_array_get(field_get(report, "doing"), 0), "ranks"), 3);
}

Test(rates, slow_answers_are_asked_for_less_often)
{
    cr_assert_eq(rates_pause_ns(2 * NS_PER_S, 10 * NS_PER_MS), 2 * NS_PER_S);
    cr_assert_eq(rates_pause_ns(2 * NS_PER_S, 3 * NS_PER_S), 27 * NS_PER_S);
    cr_assert_eq(rates_pause_ns(2 * NS_PER_S, UINT64_MAX), 600 * NS_PER_S);
}
