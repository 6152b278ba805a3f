/* Eviction on a real store, with a clock that the test turns. */
#include "aggregatord/store/retention/eviction.h"

#include "aggregatord/store/runs/growth.h"
#include "tests/unit/aggregator/store_rig.h"

#include <math.h>
#include <stdio.h>

enum { HOUR_S = 3600, DAY_S = 24 * HOUR_S, ADA = 1, BOB = 2, CY = 3 };

static struct reader rig;
static struct store_limits limits;
static double now_s;
static uint32_t parts;

static void start(void)
{
    rig = rig_open();
    limits = LIMITS_DEFAULT;
    limits.max_bytes = 2000000;
}

static void stop(void)
{
    cr_assert_eq(rig_integer(&rig,
                             "SELECT count(*) FROM (SELECT uid, sum(timeline_bytes + table_bytes),"
                             " sum(summary_bytes) FROM runs GROUP BY uid"
                             " EXCEPT SELECT uid, detail_bytes, summary_bytes FROM user_usage)"),
                 0);
    rig_close(&rig);
}

TestSuite(eviction, .init = start, .fini = stop);

static void pass(double seconds)
{
    now_s += seconds;
    database_run(rig.database, "UPDATE store SET clock_s = ?1", VALUES(REAL(now_s)));
    growth_advance(rig.database, now_s);
    const struct eviction eviction = {.shares = limits_shares(&limits, 0),
                                      .now_s = now_s,
                                      .max_age_s = (double)limits.max_age_ns / NS_PER_S};
    cr_assert_eq(eviction_slice(rig.database, &eviction, INT32_MAX), EVICTION_DONE);
}

static struct rig_part begin(uint32_t uid, uint32_t ranks, uint32_t world_size, char job[static 16])
{
    snprintf(job, 16, "%u", 1000000 + ++parts);
    const struct rig_part part = {.id = parts,
                                  .ranks = ranks,
                                  .world_size = world_size,
                                  .processes = parts,
                                  .uid = uid,
                                  .job = job};
    cr_assert(rig_send(&rig, part, RIG_DETAIL, 1));
    return part;
}

static void add_run(uint32_t uid, uint32_t ranks, uint32_t world_size, uint64_t timelines)
{
    char job[16];
    const struct rig_part part = begin(uid, ranks, world_size, job);
    for (uint64_t i = 0; i < timelines; i++)
        rig_send(&rig, part, RIG_TIMELINE, 2 + i);
    cr_assert(rig_send(&rig, part, RIG_FINAL, 2 + timelines));
    rig_write_summaries(&rig);
}

static double of_user(const char *sql, uint32_t uid)
{
    return (double)database_integer(rig.database, sql, VALUES(INTEGER(uid)), -1);
}

static double runs_of(uint32_t uid)
{
    return of_user("SELECT count(*) FROM runs WHERE uid = ?1", uid);
}

static double whole_runs_of(uint32_t uid)
{
    return of_user("SELECT count(*) FROM runs WHERE uid = ?1 AND NOT thinned", uid);
}

static bool is_near(double value, double truth, double tolerance)
{
    return fabs(value - truth) <= tolerance * truth;
}

static void flood(uint32_t uid, uint32_t world_size, int count)
{
    for (int i = 0; i < count; i++) {
        add_run(uid, 1, world_size, 0);
        pass(1);
    }
}

Test(eviction, a_flood_of_tiny_runs_takes_nothing_from_a_user_who_holds_less)
{
    add_run(BOB, 64, 64, 1000);
    pass(10.0 * DAY_S);
    flood(ADA, 1, 800);
    cr_assert_eq(whole_runs_of(BOB), 1);
    cr_assert(runs_of(ADA) < 700 && whole_runs_of(ADA) > 50);
    cr_assert_eq(rig_integer(&rig, "SELECT max(id) - min(id) + 1 FROM runs WHERE uid = 1"),
                 runs_of(ADA));
}

Test(eviction, nor_does_a_flood_of_partial_runs_or_of_deleted_ones)
{
    limits.max_age_ns = NS_PER_S * 2 * DAY_S;
    add_run(BOB, 1, 1, 0);
    pass(3.0 * DAY_S);
    add_run(BOB, 8, 8, 100);
    flood(ADA, 2, 800);
    cr_assert_eq(whole_runs_of(BOB), 1);
    const char deleted[] = "SELECT count(*) FROM deleted_runs WHERE uid = ?1";
    cr_assert_lt(runs_of(ADA) + of_user(deleted, ADA), 800);
    cr_assert_eq(of_user(deleted, BOB), 1);
}

static void grow_timeline(struct rig_part part, uint64_t records)
{
    for (uint64_t i = 0; i < records; i++) {
        rig_send(&rig, part, RIG_TIMELINE, 2 + i);
        if (i % 200 == 0)
            pass(1);
    }
}

Test(eviction, a_running_run_that_fills_the_store_loses_its_own_timeline)
{
    add_run(BOB, 8, 8, 100);
    char jobs[2][16];
    grow_timeline(begin(CY, 1, 1, jobs[0]), 100);
    grow_timeline(begin(ADA, 1, 1, jobs[1]), 15000);
    cr_assert(whole_runs_of(ADA) == 0 && whole_runs_of(BOB) == 1 && whole_runs_of(CY) == 1);
}

Test(eviction, but_not_its_users_few_summaries_which_would_free_next_to_nothing)
{
    flood(ADA, 1, 10);
    for (uint32_t uid = 100; uid < 110; uid++)
        flood(uid, 1, 60);
    char job[16];
    grow_timeline(begin(ADA, 1, 1, job), 15000);
    cr_assert_eq(whole_runs_of(ADA), 0);
    cr_assert_eq(runs_of(ADA), 11);
}

Test(eviction, a_timeline_that_is_no_longer_kept_still_counts_towards_the_rate)
{
    static const char counted[] = "SELECT sum(timeline_bytes) FROM growth";
    pass(1);
    char job[16];
    const struct rig_part part = begin(ADA, 1, 1, job);
    grow_timeline(part, 1);
    const double each_bytes = (double)rig_integer(&rig, counted);
    grow_timeline(part, 30000);
    cr_assert_eq(whole_runs_of(ADA), 0);
    cr_assert(is_near((double)rig_integer(&rig, counted), 30000 * each_bytes, 0.05));
}

Test(eviction, a_running_run_and_a_partial_one_of_moderate_size_outlast_ended_runs)
{
    char job[16];
    grow_timeline(begin(ADA, 1, 1, job), 1500);
    add_run(BOB, 1, 2, 1500);
    for (uint32_t uid = 100; uid < 130; uid++) {
        add_run(uid, 1, 1, 500);
        pass(1);
    }
    cr_assert_gt(rig_integer(&rig, "SELECT count(*) FROM runs WHERE thinned"), 5);
    cr_assert(whole_runs_of(ADA) == 1 && whole_runs_of(BOB) == 1);
}

Test(eviction, users_who_all_want_more_get_alike)
{
    for (int i = 0; i < 250; i++) {
        flood(ADA, 1, 3);
        flood(BOB, 1, 1);
    }
    cr_assert(runs_of(BOB) < 250 && is_near(runs_of(ADA), runs_of(BOB), 0.05));
}

/* Against SQLite's count of pages. */
static void check_estimate(uint32_t ranks, uint64_t timelines, int count)
{
    static const char held[] = "SELECT total(detail_bytes + summary_bytes) FROM user_usage";
    limits.max_bytes = 1000000000;
    const double used_before = (double)space_used_bytes(rig.database);
    const double held_before = (double)rig_integer(&rig, held);
    for (int i = 0; i < count; i++)
        add_run(ADA, ranks, ranks, timelines);
    const double used = (double)space_used_bytes(rig.database) - used_before;
    const double estimate = (double)rig_integer(&rig, held) - held_before;
    cr_expect(is_near(estimate, used, 0.15), "%.0f for %.0f, a run", estimate / count,
              used / count);
}

Test(eviction, a_users_usage_is_about_what_their_runs_take)
{
    flood(ADA, 1, 100); /* which fills the pages that an empty database has */
    check_estimate(1, 0, 400);
    check_estimate(64, 0, 100);
    check_estimate(1, 500, 20);
}

Test(eviction, the_projected_history_is_what_eviction_leaves)
{
    for (int hour = 0; hour < 600; hour++) {
        add_run(ADA, 16, 16, 50);
        pass(HOUR_S);
    }
    const struct growth_rates rates = growth_rates(rig.database, now_s);
    cr_assert(rates.measured_s >= 7 * DAY_S && rates.measured_s <= 8 * DAY_S);
    const double room_bytes = space_room_for_runs(rig.database, limits_room_bytes(&limits));
    const struct history history = growth_history(&rates, room_bytes, 365.0 * DAY_S);
    const double projected_s[] = {history.timelines_s, history.tables_s, history.summaries_s};
    for (uint32_t level = 0; level < 3; level++) {
        const double kept_h = of_user("SELECT count(*) FROM runs WHERE thinned <= ?1", level);
        cr_expect(is_near(projected_s[level] / HOUR_S, kept_h, 0.1), "%.0f hours for %.0f",
                  projected_s[level] / HOUR_S, kept_h);
    }
    cr_assert_eq(growth_history(&rates, room_bytes, DAY_S).timelines_s, DAY_S);
}
