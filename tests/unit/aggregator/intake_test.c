#include "tests/unit/aggregator/store_rig.h"

#include "aggregatord/store/runs/finished_run.h"
#include "aggregatord/store/runs/silence.h"

#include <stdlib.h>

enum { PARTS = 3, RANKS = 4, RECORDS = 12 };

static struct rig_part part_number(uint32_t number)
{
    return (struct rig_part){
        .id = number + 1, .first = number * RANKS, .ranks = RANKS, .world_size = PARTS * RANKS};
}

struct sending {
    uint32_t part;
    enum rig_record record;
    uint64_t sequence;
};

static void send_shuffled_with_repeats(const struct reader *rig, struct sending *all, size_t count,
                                       unsigned *seed)
{
    for (size_t left = count; left > 0;) {
        const size_t pick = (size_t)rand_r(seed) % count;
        const struct sending sending = all[pick];
        cr_assert(rig_send(rig, part_number(sending.part), sending.record, sending.sequence));
        if (pick < left) {
            all[pick] = all[--left];
            all[left] = sending;
        }
        if (rand_r(seed) % 16 == 0) {
            silence_sweep(rig->database, 2000);
            rig_write_summaries(rig);
        }
    }
}

Test(intake, any_order_with_any_repeats_ends_at_the_newest_totals)
{
    static const enum rig_record middle[] = {RIG_TOTALS, RIG_DETAIL, RIG_TIMELINE};
    static const enum rig_record last[] = {RIG_TOTALS, RIG_DETAIL, RIG_FINAL};
    for (unsigned round = 0; round < 40; round++) {
        unsigned seed = round;
        struct sending all[PARTS * RECORDS];
        int64_t timelines = 0;
        bool finished = true;
        for (uint32_t i = 0; i < PARTS * RECORDS; i++) {
            const uint64_t sequence = i % RECORDS + 1;
            const enum rig_record record =
                sequence == 1 ? RIG_DETAIL
                              : (sequence == RECORDS ? last : middle)[rand_r(&seed) % 3];
            all[i] = (struct sending){i / RECORDS, record, sequence};
            timelines += record == RIG_TIMELINE;
            finished &= sequence != RECORDS || record == RIG_FINAL;
        }
        const struct reader rig = rig_open();
        send_shuffled_with_repeats(&rig, all, sizeof all / sizeof *all, &seed);
        silence_sweep(rig.database, 2000);
        rig_write_summaries(&rig);
        cr_assert_eq(rig_integer(&rig, "SELECT sum(calls) FROM ranks"),
                     (int64_t)PARTS * RANKS * RECORDS, "round %u", round);
        cr_assert_eq(rig_integer(&rig, "SELECT count(*) FROM timelines"), timelines);
        cr_assert_eq(rig_integer(&rig, "SELECT group_concat(state) = 'lost' FROM runs"), !finished);
        rig_close(&rig);
    }
}

Test(intake, a_final_stays_and_bytes_count_once)
{
    const struct reader rig = rig_open();
    const struct rig_part part = part_number(0);
    const size_t bytes = rig_send(&rig, part, RIG_TOTALS, 2) + rig_send(&rig, part, RIG_FINAL, 3);
    rig_send(&rig, part, RIG_FINAL, 3);
    rig_send(&rig, part, RIG_DETAIL, 4);
    rig_send(&rig, part, RIG_TOTALS, 5);
    rig_write_summaries(&rig);
    cr_assert_eq(rig_integer(&rig, "SELECT max(calls) FROM ranks"), 3);
    cr_assert_eq(rig_integer(&rig, "SELECT collected_bytes FROM runs"), (int64_t)bytes);
    rig_close(&rig);
}

Test(silence, begins_at_the_limit_and_counts_from_a_restart)
{
    const struct reader rig = rig_open();
    rig_send(&rig, part_number(0), RIG_DETAIL, 1);
    silence_sweep(rig.database, 1029);
    silence_restart(rig.database, 5000);
    silence_sweep(rig.database, 5029);
    rig_write_summaries(&rig);
    cr_assert_eq(rig_integer(&rig, "SELECT state = 'running' FROM runs"), 1);
    silence_sweep(rig.database, 5031);
    rig_write_summaries(&rig);
    cr_assert_eq(rig_integer(&rig, "SELECT state = 'lost' FROM runs"), 1);
    rig_close(&rig);
}

Test(finished_run, figures_overtaken_between_slices_are_never_completed)
{
    const struct reader rig = rig_open();
    rig_place(&rig, part_number(0));
    int64_t ticket = 0;
    struct finished_run *overtaken = finished_run_create_next(&rig, &ticket);
    size_t rows_left = 3;
    cr_assert_not(finished_run_write_slice(overtaken, rig.database, &rows_left));
    cr_assert_eq(rig_integer(&rig, "SELECT count(*) FROM ranks"), 2);

    rig_place(&rig, part_number(1));
    rows_left = 100;
    cr_assert(finished_run_write_slice(overtaken, rig.database, &rows_left));
    finished_run_destroy(overtaken);
    cr_assert_eq(rig_integer(&rig, "SELECT state = 'running' FROM runs"), 1);
    rig_write_summaries(&rig);
    cr_assert_eq(rig_integer(&rig, "SELECT count(*) FROM ranks"), 8);
    cr_assert_eq(rig_integer(&rig, "SELECT ranks_seen FROM runs"), 8);
    rig_close(&rig);
}

Test(finished_run, half_written_rows_are_redone)
{
    const struct reader rig = rig_open();
    rig_place(&rig, part_number(0));
    int64_t ticket = 0;
    struct finished_run *summary = finished_run_create_next(&rig, &ticket);
    size_t rows_left = 4;
    cr_assert_not(finished_run_write_slice(summary, rig.database, &rows_left));
    database_script(rig.database, "DELETE FROM ranks WHERE rank > 0");
    finished_run_rewind(summary);
    rows_left = 100;
    cr_assert(finished_run_write_slice(summary, rig.database, &rows_left));
    finished_run_destroy(summary);
    cr_assert_eq(rig_integer(&rig, "SELECT count(*) FROM ranks"), RANKS);
    rig_close(&rig);
}
