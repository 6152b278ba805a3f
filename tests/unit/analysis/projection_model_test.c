/* Random runs in which the ranks meet after every interval, so that the truth is a plain sum. */
#include "aggregatord/analysis/projection/model.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

enum { TRIALS = 2000, MOST_RANKS = 8, MOST_INTERVALS = 12 };

#define EPSILON 1e-9

struct trial {
    unsigned short seed[3];
    struct model_rank ranks[MOST_RANKS];
    double compute_s[MOST_RANKS * MOST_INTERVALS];
    double communication_s;
    struct model_input input;
};

static size_t below(struct trial *trial, size_t limit)
{
    return (size_t)nrand48(trial->seed) % limit;
}

static double true_wall_s(const struct trial *trial)
{
    const size_t count = trial->input.rank_count;
    double wall_s = trial->communication_s;
    for (size_t i = 0; i < trial->input.interval_count; i++) {
        double most_s = 0;
        for (size_t r = 0; r < count; r++)
            most_s = fmax(most_s, trial->compute_s[i * count + r] * trial->ranks[r].factor);
        wall_s += most_s;
    }
    return wall_s;
}

static double total_s(const struct trial *trial, size_t rank)
{
    double sum_s = 0;
    for (size_t i = 0; i < trial->input.interval_count; i++)
        sum_s += trial->compute_s[i * trial->input.rank_count + rank];
    return sum_s;
}

static void draw(struct trial *trial, unsigned short seed)
{
    *trial = (struct trial){.seed = {seed, seed, seed}};
    struct model_input *input = &trial->input;
    input->ranks = trial->ranks;
    input->compute_s = trial->compute_s;
    input->program_count = 1;
    input->rank_count = 1 + below(trial, MOST_RANKS);
    input->interval_count = 1 + below(trial, MOST_INTERVALS);
    for (size_t r = 0; r < input->rank_count; r++)
        trial->ranks[r] = (struct model_rank){.is_chosen = true, .factor = 1};
    for (size_t cell = 0; cell < input->rank_count * input->interval_count; cell++)
        trial->compute_s[cell] = below(trial, 5) ? erand48(trial->seed) : 0;
    trial->communication_s = erand48(trial->seed);
    input->wall_s = true_wall_s(trial);
    double slowest_s = 0;
    for (size_t r = 0; r < input->rank_count; r++)
        slowest_s = fmax(slowest_s, total_s(trial, r));
    input->turns_s = input->wall_s - trial->communication_s - slowest_s;
}

static void speed_up_some(struct trial *trial)
{
    for (size_t r = 0; r < trial->input.rank_count; r++) {
        trial->ranks[r].is_chosen = r == 0 || below(trial, 2);
        trial->ranks[r].factor = trial->ranks[r].is_chosen ? erand48(trial->seed) : 1;
    }
}

static void expect_sound(const struct forecast_side *side)
{
    cr_assert(side->compute_s >= 0 && side->imbalance_s >= 0 && side->quick_wait_s >= 0 &&
              side->communication_s >= 0);
    cr_assert_float_eq(side->compute_s + side->imbalance_s + side->quick_wait_s +
                           side->communication_s,
                       side->wall_s, EPSILON);
    cr_assert_geq(side->wall_s, side->slowest_compute_s);
}

static struct forecast run(const struct trial *trial)
{
    struct forecast forecast;
    struct error err;
    cr_assert_eq(model_forecast(&trial->input, &forecast, &err), 0);
    expect_sound(&forecast.measured);
    expect_sound(&forecast.projected);
    cr_assert_float_eq(forecast.measured.wall_s, trial->input.wall_s, EPSILON);
    cr_assert(forecast.least_wall_s <= forecast.projected.wall_s + EPSILON &&
              forecast.projected.wall_s <= forecast.most_wall_s + EPSILON);
    return forecast;
}

static void for_all(void (*property)(struct trial *trial))
{
    for (int seed = 1; seed <= TRIALS; seed++) {
        struct trial trial;
        draw(&trial, (unsigned short)seed);
        property(&trial);
    }
}

#define PROPERTY(name)                     \
    static void name(struct trial *trial); \
    Test(projection_model, name)           \
    {                                      \
        for_all(name);                     \
    }                                      \
    static void name(struct trial *trial)

PROPERTY(no_change_gives_the_measured_time_even_from_figures_that_disagree)
{
    trial->input.wall_s -= erand48(trial->seed) * (trial->input.turns_s + trial->communication_s);
    trial->input.turns_s *= 3 * erand48(trial->seed);
    cr_assert_float_eq(run(trial).projected.wall_s, trial->input.wall_s, EPSILON);
}

PROPERTY(one_factor_for_all_is_exact)
{
    const double factor = 2 * erand48(trial->seed);
    for (size_t r = 0; r < trial->input.rank_count; r++)
        trial->ranks[r].factor = factor;
    cr_assert_float_eq(run(trial).projected.wall_s, true_wall_s(trial), EPSILON);
}

PROPERTY(the_truth_for_some_ranks_is_within_the_range)
{
    speed_up_some(trial);
    const struct forecast forecast = run(trial);
    cr_assert_geq(true_wall_s(trial), forecast.least_wall_s - EPSILON);
    cr_assert_leq(true_wall_s(trial), forecast.most_wall_s + EPSILON);
}

PROPERTY(equal_turns_are_known_from_the_totals_and_the_wait_alone)
{
    const size_t count = trial->input.interval_count = trial->input.rank_count;
    const double usual_s = erand48(trial->seed), late_s = usual_s + erand48(trial->seed);
    for (size_t cell = 0; cell < count * count; cell++)
        trial->compute_s[cell] = cell / count == cell % count ? late_s : usual_s;
    trial->input.wall_s = true_wall_s(trial);
    speed_up_some(trial);
    const double truth_s = true_wall_s(trial), own_s = total_s(trial, 0);
    trial->input.turns_s = (double)count * late_s - own_s;
    trial->input.interval_count = 1;
    for (size_t r = 0; r < count; r++)
        trial->compute_s[r] = own_s;
    cr_assert_float_eq(run(trial).projected.wall_s, truth_s, EPSILON);
}

PROPERTY(less_work_never_takes_longer)
{
    speed_up_some(trial);
    trial->input.balanced = below(trial, 2);
    const double before_s = run(trial).projected.wall_s;
    cr_assert_leq(before_s, trial->input.wall_s + EPSILON);
    trial->ranks[0].factor *= erand48(trial->seed);
    cr_assert_leq(run(trial).projected.wall_s, before_s + EPSILON);
}

PROPERTY(balance_keeps_the_work_and_never_costs)
{
    speed_up_some(trial);
    trial->input.program_count = 2;
    for (size_t r = 0; r < trial->input.rank_count; r++)
        trial->ranks[r].program = (uint32_t)below(trial, 2);
    const struct forecast uneven = run(trial);
    trial->input.balanced = true;
    const struct forecast even = run(trial);
    cr_assert_float_eq(even.projected.compute_s, uneven.projected.compute_s, EPSILON);
    cr_assert_leq(even.projected.wall_s, uneven.projected.wall_s + EPSILON);
}

PROPERTY(balance_leaves_the_mean_and_without_mpi_the_longest_is_left)
{
    double mean_s = 0, most_s = 0;
    for (size_t r = 0; r < trial->input.rank_count; r++) {
        mean_s += total_s(trial, r) / (double)trial->input.rank_count;
        most_s = fmax(most_s, total_s(trial, r));
    }
    trial->input.balanced = true;
    cr_assert_float_eq(run(trial).projected.wall_s, mean_s + trial->communication_s, EPSILON);
    trial->input.ignores_mpi = true;
    cr_assert_float_eq(run(trial).projected.wall_s, mean_s, EPSILON);
    trial->input.balanced = false;
    cr_assert_float_eq(run(trial).projected.wall_s, most_s, EPSILON);
}

PROPERTY(the_order_of_ranks_does_not_matter)
{
    speed_up_some(trial);
    const double before_s = run(trial).projected.wall_s;
    const struct trial old = *trial;
    const size_t count = trial->input.rank_count;
    for (size_t r = 0; r < count; r++) {
        trial->ranks[r] = old.ranks[count - 1 - r];
        for (size_t i = 0; i < trial->input.interval_count; i++)
            trial->compute_s[i * count + r] = old.compute_s[i * count + count - 1 - r];
    }
    cr_assert_float_eq(run(trial).projected.wall_s, before_s, EPSILON);
}
