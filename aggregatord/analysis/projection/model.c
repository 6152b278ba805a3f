/* model.c - a run is a row of phases, each as long as its busiest rank computes.
 *
 * An interval of the timeline is no phase: ranks need not meet at its end. Of two that compute for
 * 1 s and 3 s and then meet, the second made three times faster ends the run after 1 s, although
 * the first second stays as busy as it was. So a phase goes on for as long as one rank is the
 * busiest. Phases rest on the measured run alone, so less work never gives a longer forecast.
 *
 * Waiting that the phases do not explain is taken for turns within them: each rank in turn computes
 * more than usual, by a surge that is fitted to the measured wait, while the others compute less.
 */
#include "aggregatord/analysis/projection/model.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/part.h"

#include <string.h>

/* Of an interval's longest compute time. Ranks that are closer than this are both the busiest. */
#define TIE_SHARE 0.1

enum { BISECTIONS = 48 };

struct shared_work {
    double compute_s;
    double ranks;
};

struct model {
    const struct model_input *input;
    double *phases_s; /* a row for each phase, with each rank's compute time */
    size_t phase_count;
    double *total_s;                 /* one such row for the whole run */
    double *changed_s;               /* and one as change() last left it */
    struct shared_work *shared_work; /* for each program: the work that its chosen ranks share */
};

static double longest(const double *values, size_t count)
{
    double most = 0;
    for (size_t i = 0; i < count; i++)
        most = values[i] > most ? values[i] : most;
    return most;
}

static const double *change(const struct model *model, const double *compute_s)
{
    const struct model_input *input = model->input;
    memset(model->shared_work, 0, input->program_count * sizeof *model->shared_work);
    for (size_t r = 0; r < input->rank_count; r++) {
        const struct model_rank *rank = &input->ranks[r];
        model->changed_s[r] = compute_s[r] * rank->factor;
        if (rank->is_chosen) {
            model->shared_work[rank->program].compute_s += model->changed_s[r];
            model->shared_work[rank->program].ranks++;
        }
    }
    for (size_t r = 0; input->balanced && r < input->rank_count; r++) {
        const struct shared_work *work = &model->shared_work[input->ranks[r].program];
        if (input->ranks[r].is_chosen)
            model->changed_s[r] = work->compute_s / work->ranks;
    }
    return model->changed_s;
}

/* The surge runs from 0, for no turns, to 1, where only one rank computes at a time. Either way
 * each rank's compute time stays what it is. */
static double length_of(const double *compute_s, size_t count, double surge)
{
    double first_s = 0, second_s = 0;
    size_t first = 0;
    for (size_t r = 0; r < count; r++)
        if (compute_s[r] > first_s) {
            second_s = first_s;
            first_s = compute_s[r];
            first = r;
        } else if (compute_s[r] > second_s) {
            second_s = compute_s[r];
        }
    if (surge == 0)
        return first_s;
    const double off_turn = (1 - surge) / (double)count;
    double length_s = 0;
    for (size_t r = 0; r < count; r++) {
        const double own_s = (off_turn + surge) * compute_s[r];
        const double others_s = off_turn * (r == first ? second_s : first_s);
        length_s += own_s > others_s ? own_s : others_s;
    }
    return length_s;
}

enum side { MEASURED, PROJECTED };

static double path_s(const struct model *model, const double *rows_s, size_t rows, enum side side,
                     double surge)
{
    const size_t count = model->input->rank_count;
    double sum_s = 0;
    for (const double *row_s = rows_s; row_s < rows_s + rows * count; row_s += count)
        sum_s += length_of(side == PROJECTED ? change(model, row_s) : row_s, count, surge);
    return sum_s;
}

static double phases_s(const struct model *model, enum side side, double surge)
{
    return path_s(model, model->phases_s, model->phase_count, side, surge);
}

/* How much longer the run would be if the ranks met after every interval. */
static double meetings_s(const struct model *model, enum side side)
{
    return path_s(model, model->input->compute_s, model->input->interval_count, side, 0) -
           phases_s(model, side, 0);
}

static bool continues_phase(const double *phase_s, const double *interval_s, size_t count)
{
    double together_s = 0;
    for (size_t r = 0; r < count; r++)
        if (phase_s[r] + interval_s[r] > together_s)
            together_s = phase_s[r] + interval_s[r];
    return together_s >= longest(phase_s, count) + (1 - TIE_SHARE) * longest(interval_s, count);
}

static void find_phases(struct model *model)
{
    const size_t count = model->input->rank_count;
    double *phase_s = model->phases_s;
    model->phase_count = 1;
    for (size_t i = 0; i < model->input->interval_count; i++) {
        const double *interval_s = model->input->compute_s + i * count;
        if (i > 0 && !continues_phase(phase_s, interval_s, count))
            phase_s = model->phases_s + count * model->phase_count++;
        for (size_t r = 0; r < count; r++) {
            phase_s[r] += interval_s[r];
            model->total_s[r] += interval_s[r];
        }
    }
}

/* The run as it would be if no rank waited for another. */
static struct forecast_side side_of(const struct model_input *input, const double *total_s,
                                    bool only_chosen)
{
    struct forecast_side side = {0};
    double sum_s = 0, ranks = 0;
    for (size_t r = 0; r < input->rank_count; r++) {
        if (only_chosen && !input->ranks[r].is_chosen)
            continue;
        if (ranks == 0 || total_s[r] > side.slowest_compute_s) {
            side.slowest = r;
            side.slowest_compute_s = total_s[r];
        }
        sum_s += total_s[r];
        ranks++;
    }
    side.wall_s = side.slowest_compute_s;
    side.compute_s = fmin(ratio(sum_s, ranks), side.wall_s);
    side.imbalance_s = side.wall_s - side.compute_s;
    return side;
}

static void add_waits(struct forecast_side *side, double moving_s, double quick_wait_s,
                      double communication_s)
{
    side->imbalance_s += moving_s;
    side->quick_wait_s = quick_wait_s;
    side->communication_s = communication_s;
    side->wall_s += moving_s + quick_wait_s + communication_s;
}

/* What becomes of the quick wait. Nothing says which ranks it was spent waiting for. */
struct quick_wait {
    double least_s, likely_s, most_s;
};

static double wait_in_turns_s(const struct model *model, double measured_s)
{
    const double goal_s = phases_s(model, MEASURED, 0) + measured_s;
    double low = 0, high = 1;
    for (int step = 0; step < BISECTIONS; step++) {
        const double surge = (low + high) / 2;
        *(phases_s(model, MEASURED, surge) < goal_s ? &low : &high) = surge;
    }
    /* Wait beyond all that the other ranks computed is not for their compute, and stays. */
    const double unexplained_s = goal_s - phases_s(model, MEASURED, high);
    return fmax(phases_s(model, PROJECTED, high) - phases_s(model, PROJECTED, 0) + unexplained_s,
                0);
}

static struct quick_wait quick_wait_of(const struct model *model, double measured_s)
{
    const struct model_input *input = model->input;
    double least = INFINITY, most = 0;
    bool all_share = input->balanced && input->program_count == 1;
    for (size_t r = 0; r < input->rank_count; r++) {
        least = fmin(least, input->ranks[r].factor);
        most = fmax(most, input->ranks[r].factor);
        all_share &= input->ranks[r].is_chosen;
    }
    /* Beside a steady straggler, even a slight wait fits a large surge. It must not grow from that.
     */
    const double likely_s = all_share || measured_s == 0
                                ? 0
                                : fmin(wait_in_turns_s(model, measured_s), most * measured_s);
    return (struct quick_wait){.least_s = least == most && !input->balanced ? likely_s : 0,
                               .likely_s = likely_s,
                               .most_s = fmax(most, 1) * measured_s};
}

static struct forecast forecast_with(const struct model *model)
{
    const struct model_input *input = model->input;
    struct forecast forecast = {
        .measured = side_of(input, model->total_s, false),
        .projected = side_of(input, change(model, model->total_s), input->ignores_mpi),
        .phases = model->phase_count};
    struct forecast_side *measured = &forecast.measured, *projected = &forecast.projected;

    /* The slowest rank's time in MPI is all that there is to explain. Nodes' intervals are not
     * aligned exactly, so the phases can claim more. */
    const double in_mpi_s = fmax(input->wall_s - measured->slowest_compute_s, 0);
    const double claimed_s = fmax(phases_s(model, MEASURED, 0) - measured->slowest_compute_s, 0);
    const double moving_s = fmin(claimed_s, in_mpi_s);
    const double trust = claimed_s > in_mpi_s ? in_mpi_s / claimed_s : 1;
    const double turns_s = fmin(fmax(input->turns_s, moving_s), in_mpi_s);
    add_waits(measured, moving_s, turns_s - moving_s, in_mpi_s - turns_s);

    forecast.least_wall_s = forecast.most_wall_s = projected->wall_s;
    if (input->ignores_mpi)
        return forecast;
    const struct quick_wait quick = quick_wait_of(model, measured->quick_wait_s);
    add_waits(projected,
              trust * fmax(phases_s(model, PROJECTED, 0) - projected->slowest_compute_s, 0),
              quick.likely_s, measured->communication_s);
    forecast.least_wall_s = projected->wall_s - (quick.likely_s - quick.least_s);
    forecast.most_wall_s = projected->wall_s + (quick.most_s - quick.likely_s) +
                           fmax(meetings_s(model, PROJECTED) - meetings_s(model, MEASURED), 0);
    return forecast;
}

int model_forecast(const struct model_input *input, struct forecast *forecast, struct error *err)
{
    const size_t count = input->rank_count;
    struct arena scratch = {0};
    struct model model = {.input = input};
    const bool ready = ARENA_ROWS(&scratch, model.phases_s, input->interval_count * count, err) &&
                       ARENA_ROWS(&scratch, model.total_s, count, err) &&
                       ARENA_ROWS(&scratch, model.changed_s, count, err) &&
                       ARENA_ROWS(&scratch, model.shared_work, input->program_count, err);
    if (ready) {
        find_phases(&model);
        *forecast = forecast_with(&model);
    }
    arena_empty(&scratch);
    return ready ? 0 : -1;
}
