/* Rank 1 sends to rank 0 on another node once a second, and is late by a known time. */
#include "proto/arrival.h"
#include "proto/ids.h"
#include "tests/unit/analysis/scene.h"

#include <math.h>

enum { MESSAGES = 50, ROWS = MESSAGES + 1 };

#define LATE_S 0.1
#define LATENCY_S 1e-4
#define SEND_S 1e-5
#define EPOCH_S 1.7e9

/* How the sender's node is wrong, and what else is. */
struct setting {
    double init_s;
    double wall_s;
    double drift;
    bool no_barrier;
    uint32_t rarity;
    double unsampled_s; /* of the receiver's time */
};

struct sheet {
    Wire__Arrivals table;
    uint32_t member[ROWS], meeting[ROWS], party[ROWS], function[ROWS], flags[ROWS], rarity[ROWS];
    int64_t step_ns[ROWS], posted_before_ns[ROWS], freed_before_ns[ROWS], previous_ns;
    uint64_t duration_ns[ROWS], held_ns[ROWS];
};

struct row {
    uint32_t function, flags, party, rarity;
    double start_s, duration_s;
};

static void add_row(struct sheet *sheet, struct row row)
{
    const size_t at = sheet->table.n_member;
    sheet->meeting[at] = (uint32_t)at;
    sheet->party[at] = row.party;
    sheet->function[at] = row.function;
    sheet->flags[at] = row.flags;
    sheet->rarity[at] = row.rarity;
    sheet->step_ns[at] = llround(row.start_s * 1e9) - sheet->previous_ns;
    sheet->previous_ns += sheet->step_ns[at];
    sheet->duration_ns[at] = (uint64_t)llround(row.duration_s * 1e9);
#define POINT(column) .n_##column = at + 1, .column = sheet->column
    sheet->table = (Wire__Arrivals){PROTOBUF_C_MESSAGE_INIT(&wire__arrivals__descriptor),
                                    POINT(member),
                                    POINT(meeting),
                                    POINT(party),
                                    POINT(function),
                                    POINT(flags),
                                    POINT(rarity),
                                    POINT(step_ns),
                                    POINT(duration_ns),
                                    POINT(posted_before_ns),
                                    POINT(held_ns),
                                    POINT(freed_before_ns)};
}

static json_t *report_of(struct setting setting)
{
    struct sheet receiver = {0}, sender = {0};
    struct row barrier = {
        FUNCTION_Barrier, ARRIVAL_COLLECTIVE | ARRIVAL_GIVES | ARRIVAL_TAKES, 2, 0, 0.5, LATENCY_S};
    if (!setting.no_barrier) {
        add_row(&receiver, barrier);
        barrier.start_s = barrier.start_s * (1 + setting.drift) + setting.init_s;
        add_row(&sender, barrier);
    }
    for (int i = 1; i <= MESSAGES; i++) {
        const double sent_s = (i + LATE_S) * (1 + setting.drift) + setting.init_s;
        add_row(&receiver, (struct row){FUNCTION_Recv, ARRIVAL_TAKES, 1, 0, i, LATE_S + LATENCY_S});
        add_row(&sender,
                (struct row){FUNCTION_Send, ARRIVAL_GIVES, 0, setting.rarity, sent_s, SEND_S});
    }
    const double calls = MESSAGES * exp2((double)setting.rarity / ARRIVAL_RARITY_STEPS);
    const struct scene_part parts[] = {
        {"node1", .world_size = 2, .arrivals = &receiver.table, .start_unix_s = EPOCH_S,
         RANKS({0, 50, calls * (LATE_S + LATENCY_S) + setting.unsampled_s,
                .function = FUNCTION_Recv})},
        {"node2", .world_size = 2, .arrivals = &sender.table,
         .start_unix_s = EPOCH_S - setting.init_s + setting.wall_s,
         RANKS({1, 55, calls * SEND_S, .function = FUNCTION_Send})}};
    return REPORT(parts);
}

static double draw(uint64_t *state, double most)
{
    *state = hash_mix_word(*state, 1);
    return most * ((double)(*state >> 11) * 0x1p-52 - 1);
}

Test(waits, the_truth_lies_within_what_is_unclassified_whatever_the_clocks_say)
{
    uint64_t state = 7;
    for (int trial = 0; trial < 200; trial++) {
        struct setting setting = {.no_barrier = trial % 2};
        setting.init_s = draw(&state, 0.03);
        setting.wall_s = draw(&state, trial % 3 == 0 ? 0 : trial % 3 == 1 ? 300 : 30);
        setting.drift = draw(&state, 40e-6);
        json_t *report = report_of(setting);
        const double wait_s = number_at(report, "ranks.0.wait_s");
        const double unclassified_s = number_at(report, "ranks.0.unclassified_s");
        cr_expect_leq(wait_s, MESSAGES * (LATE_S + LATENCY_S) + 1e-6, "trial %d", trial);
        cr_expect_geq(wait_s + unclassified_s, MESSAGES * LATE_S - 1e-4, "trial %d", trial);
        if (!setting.no_barrier)
            cr_expect_lt(unclassified_s, 0.05 * MESSAGES * LATE_S, "trial %d", trial);
        json_decref(report);
    }
}

Test(waits, a_right_wall_clock_is_enough_for_messages_that_go_one_way)
{
    json_t *report = report_of((struct setting){.init_s = 0.02, .no_barrier = true});
    cr_expect_float_eq(number_at(report, "summary.clock_error_s"), LATENCY_S, 1e-6);
    cr_expect_float_eq(number_at(report, "ranks.0.wait_s"), MESSAGES * (LATE_S - LATENCY_S), 1e-4);
    EXPECT_NUMBER(report, "late_ranks.0.rank", 1);
    EXPECT_TEXT(report, "late_ranks.0.node", "node2");
    json_decref(report);
}

Test(waits, clocks_that_nothing_bounds_leave_all_unclassified)
{
    json_t *report = report_of((struct setting){.init_s = 0.02, .wall_s = 300, .no_barrier = true});
    EXPECT_NULL(report, "summary.clock_error_s");
    EXPECT_NUMBER(report, "ranks.0.wait_s", 0);
    EXPECT_NUMBER(report, "ranks.0.transfer_s", 0);
    json_decref(report);
}

Test(waits, a_call_stands_for_as_many_as_its_rarest_member_says)
{
    json_t *report = report_of((struct setting){.rarity = 3 * ARRIVAL_RARITY_STEPS});
    cr_expect_float_eq(number_at(report, "ranks.0.wait_s"), 8 * MESSAGES * LATE_S, 0.1);
    json_decref(report);
}

Test(waits, who_came_last_is_counted_over_all_calls_although_the_sample_favours_long_ones)
{
    /* Rank 1 is late for 10 barriers by 1 s, and rank 0 for 80 by 1 ms, of which 10 are kept. */
    struct sheet sheets[2] = {0};
    for (uint32_t i = 0; i < 20; i++) {
        const uint32_t late = i % 2;
        const double wait_s = late ? 1 : 1e-3;
        struct row row = {FUNCTION_Barrier,
                          ARRIVAL_COLLECTIVE | ARRIVAL_GIVES | ARRIVAL_TAKES,
                          2,
                          late ? 0 : 3 * ARRIVAL_RARITY_STEPS,
                          2.0 * i,
                          wait_s + LATENCY_S};
        add_row(&sheets[1 - late], row);
        row.start_s += wait_s;
        row.duration_s = LATENCY_S;
        add_row(&sheets[late], row);
    }
    const struct scene_part parts[] = {
        {"node1", .world_size = 2, .arrivals = &sheets[0].table, .start_unix_s = EPOCH_S,
         RANKS({0, 30, 10 + 90 * LATENCY_S})},
        {"node2", .world_size = 2, .arrivals = &sheets[1].table, .start_unix_s = EPOCH_S,
         RANKS({1, 40, 0.08 + 90 * LATENCY_S})}};
    json_t *report = REPORT(parts);
    EXPECT_NUMBER(report, "late_ranks.0.rank", 1);
    cr_expect_float_eq(number_at(report, "late_ranks.0.last_pct"), 100.0 * 10 / 90, 0.01);
    json_decref(report);
}

Test(waits, time_that_the_sample_cannot_explain_is_unclassified)
{
    json_t *report = report_of((struct setting){.unsampled_s = 20});
    cr_expect_float_eq(number_at(report, "ranks.0.unclassified_s"), 20, 0.1);
    json_decref(report);
}
