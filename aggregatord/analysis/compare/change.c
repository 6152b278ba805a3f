/* change.c - two runs capped at an hour both take an hour, so times are first brought to
 * equal work. Every formula is symmetric: swapping the runs inverts the ratios and keeps the cause.
 */
#include "aggregatord/analysis/compare/change.h"

#include <math.h>

#define NOISE 0.05       /* repeats of a job on a shared machine commonly differ by this much */
#define NOISE_S 0.05     /* a few of the scheduler's time slices */
#define FEWEST_STEPS 10. /* of a rank; with fewer, where the window happened to end decides */
#define AGREEMENT 0.15   /* between the two measures of work, which both include the set-up */
#define SAME_WORK 0.1

bool differ_by(double a, double b, double share)
{
    return fabs(a - b) > share * fmax(a, b);
}

const char *cause_name(enum cause cause)
{
    static const char *const names[CAUSE_COUNT + 1] = {[CAUSE_COMMUNICATION] = "communication",
                                                       [CAUSE_IMBALANCE] = "imbalance",
                                                       [CAUSE_COMPUTE] = "compute",
                                                       [CAUSE_SHARED_CORE] = "shared_core"};
    return names[cause];
}

/* A count of work is known only to one step. NaN if there were too few. */
static double resolution_of(double base_calls, double calls, double ranks)
{
    const bool enough = base_calls >= FEWEST_STEPS * ranks && calls >= FEWEST_STEPS * ranks;
    return enough ? ranks / fmin(base_calls, calls) : NAN;
}

static double positive_ratio(double value, double base)
{
    return value > 0 && base > 0 ? value / base : NAN;
}

static bool find_obstacle(const struct side *base, const struct side *side, enum obstacle *obstacle)
{
    if (side_is(base, "lost") || side_is(side, "lost"))
        *obstacle = OBSTACLE_LOST;
    else if (base->ranks != side->ranks)
        *obstacle = OBSTACLE_SIZE;
    else if (base->ranks_seen != side->ranks_seen)
        *obstacle = OBSTACLE_MISSING_RANKS;
    else if (!sides_share_programs(base, side))
        *obstacle = OBSTACLE_PROGRAMS;
    else
        return false;
    return true;
}

static const char *unequal_work(const struct side *base, const struct side *side)
{
    if (base->ranks != side->ranks || base->ranks_seen != side->ranks_seen)
        return NULL;
    if (differ_by(base->collective_calls, side->collective_calls, SAME_WORK))
        return "collective calls";
    return differ_by(base->sent_bytes, side->sent_bytes, SAME_WORK) ? "bytes sent" : NULL;
}

/* Returns the resolution of the measure that it chose. */
static double measure_work(struct change *change, const struct side *base, const struct side *side)
{
    if (find_obstacle(base, side, &change->obstacle))
        return NAN;
    const double by_collectives =
        resolution_of(base->collective_calls, side->collective_calls, base->ranks_seen);
    const double by_payload = isnan(change->payload_ratio)
                                  ? NAN
                                  : resolution_of(base->calls, side->calls, base->ranks_seen);
    if (isnan(by_collectives) && isnan(by_payload)) {
        change->obstacle = OBSTACLE_LITTLE_WORK;
    } else if (isnan(by_collectives)) {
        change->basis = BASIS_PAYLOAD;
        change->work_ratio = change->payload_ratio;
        return by_payload;
    } else if (differ_by(change->collectives_ratio, change->payload_ratio,
                         AGREEMENT + by_collectives)) {
        change->obstacle = OBSTACLE_DISAGREEMENT;
    } else {
        change->basis = BASIS_COLLECTIVES;
        change->work_ratio = change->collectives_ratio;
    }
    return by_collectives;
}

/* Time without a core passes for compute, imbalance or communication, so it is taken from those
 * that moved the same way. */
static void split_off_core_wait(struct change *change, double core_wait_s)
{
    double alike_s = 0;
    for (enum cause cause = 0; cause < CAUSE_SHARED_CORE; cause++)
        alike_s += change->part_s[cause] * core_wait_s > 0 ? change->part_s[cause] : 0;
    const double share = alike_s != 0 ? fmin(core_wait_s / alike_s, 1) : 0;
    for (enum cause cause = 0; cause < CAUSE_SHARED_CORE; cause++)
        change->part_s[cause] *= change->part_s[cause] * core_wait_s > 0 ? 1 - share : 1;
    change->part_s[CAUSE_SHARED_CORE] = isnan(core_wait_s) ? NAN : share * alike_s;
}

/* A run's wall time is its mean compute time over its balance, plus communication. More compute
 * lengthens the wait for the slowest rank even at an unchanged balance, and that is compute's. */
static void split(struct change *change, const struct side *base, const struct side *side)
{
    const bool over_time = base->load_balance_over_time > 0 && side->load_balance_over_time > 0;
    const double base_balance = over_time ? base->load_balance_over_time : base->load_balance;
    const double balance = over_time ? side->load_balance_over_time : side->load_balance;
    if (!(base_balance > 0 && balance > 0))
        return;
    const double compute_s = side->compute_s / change->work_ratio;
    const double busiest_s = compute_s / balance - base->compute_s / base_balance;
    change->part_s[CAUSE_COMPUTE] = (compute_s - base->compute_s) / fmax(base_balance, balance);
    change->part_s[CAUSE_IMBALANCE] = busiest_s - change->part_s[CAUSE_COMPUTE];
    change->part_s[CAUSE_COMMUNICATION] = change->difference_s - busiest_s;
    /* A rank that runs longer on a core as crowded as before waits longer for it too. That is an
     * effect, so only the change for each second of CPU time counts. */
    const double crowding = side->core_wait_s / side->cpu_s - base->core_wait_s / base->cpu_s;
    split_off_core_wait(change, crowding * fmax(side->cpu_s / change->work_ratio, base->cpu_s));
}

static struct change unknown_change(const struct side *base, const struct side *side)
{
    return (struct change){
        .obstacle = OBSTACLE_NO_TIME,
        .collectives_ratio = positive_ratio(side->collective_calls, base->collective_calls),
        .payload_ratio = positive_ratio(side->sent_bytes, base->sent_bytes),
        .work_ratio = NAN,
        .time_ratio = NAN,
        .difference_s = NAN,
        .part_s = {NAN, NAN, NAN, NAN},
    };
}

static void measure_time(struct change *change, const struct side *base, const struct side *side,
                         double resolution)
{
    const double wall_s = side->wall_s / change->work_ratio;
    change->time_ratio = wall_s / base->wall_s;
    change->difference_s = wall_s - base->wall_s;
    /* For the lesser of the two amounts of work, which both runs really did. */
    const double seen_s = fabs(change->difference_s) * fmin(change->work_ratio, 1);
    change->significant = differ_by(wall_s, base->wall_s, NOISE + resolution) && seen_s > NOISE_S;
    split(change, base, side);
}

struct change change_of(const struct side *base, const struct side *side)
{
    struct change change = unknown_change(base, side);
    if (!(base->wall_s > 0 && side->wall_s > 0))
        return change;
    double resolution = 0;
    if (side_is_whole(base) && side_is_whole(side)) {
        change.basis = BASIS_WHOLE_RUN;
        change.work_ratio = 1;
        change.unequal_in = unequal_work(base, side);
    } else {
        resolution = measure_work(&change, base, side);
    }
    if (change.basis != BASIS_NONE)
        measure_time(&change, base, side, resolution);
    return change;
}

struct change change_of_whole_runs(const struct side *base, const struct side *side,
                                   double work_ratio)
{
    struct change change = unknown_change(base, side);
    change.basis = BASIS_WHOLE_RUN;
    change.work_ratio = work_ratio;
    measure_time(&change, base, side, 0);
    return change;
}

enum cause change_cause(const struct change *change, enum cause except)
{
    enum cause largest = CAUSE_COUNT;
    double most = 0;
    for (enum cause cause = 0; change->significant && cause < CAUSE_COUNT; cause++) {
        const double share = change->part_s[cause] / change->difference_s;
        if (cause != except && share > most) {
            largest = cause;
            most = share;
        }
    }
    return largest;
}
