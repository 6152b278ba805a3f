#include "client/aggctl/trace/otf2/sorter.h"
#include "client/aggctl/trace/timeline/excerpt.h"
#include "common/hash.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 5, CALLS = 4000, MOST_CALLS = 600, STEP_NS = 1000, INTERVALS = 20 };

static struct excerpt_entry call_at(uint64_t seed, size_t row, size_t index)
{
    const uint64_t random = hash_mix_word(seed, row * CALLS + index);
    const uint64_t start_ns = index * STEP_NS + random % 400,
                   duration_ns = 1 + (random >> 20) % 500;
    return (struct excerpt_entry){
        .start_ns = start_ns,
        .end_ns = start_ns + duration_ns,
        .kind = 1,
        .count = 1,
        .parts_ns = {
            [ENTRY_WAIT] = duration_ns / 3, [ENTRY_TRANSFER] = duration_ns - duration_ns / 3}};
}

static void check_row(const struct excerpt *excerpt, uint64_t seed, size_t row, size_t *inside)
{
    size_t next = 0;
    for (size_t i = 0; i < excerpt->rows[row].count; i++) {
        const struct excerpt_entry *entry = &excerpt->rows[row].entries[i];
        uint64_t wait_ns = 0;
        cr_assert_eq(entry->start_ns, call_at(seed, row, next).start_ns);
        for (const size_t end = next + entry->count; next < end; next++) {
            const struct excerpt_entry call = call_at(seed, row, next);
            const bool is_inside =
                call.end_ns >= excerpt->from_ns && call.start_ns <= excerpt->until_ns;
            cr_assert(!is_inside || entry->kind != ENTRY_SUM);
            *inside += is_inside;
            wait_ns += call.parts_ns[ENTRY_WAIT];
        }
        cr_assert_eq(entry->end_ns, call_at(seed, row, next - 1).end_ns);
        cr_assert_eq(entry->parts_ns[ENTRY_WAIT], wait_ns);
    }
    cr_assert_eq(next, CALLS);
}

Test(excerpt, keeps_the_calls_about_its_focus_and_the_time_of_all_in_any_order)
{
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct excerpt excerpt = {.rows = calloc(ROWS, sizeof *excerpt.rows),
                                  .row_count = ROWS,
                                  .most_calls = MOST_CALLS,
                                  .focus_ns = seed / 2 * CALLS * STEP_NS / 5,
                                  .interval_ns = CALLS * STEP_NS / INTERVALS};
        for (size_t i = 0; i < (size_t)ROWS * CALLS; i++) {
            const size_t row = seed % 2 ? i % ROWS : i / CALLS,
                         index = seed % 2 ? i / ROWS : i % CALLS;
            const struct excerpt_entry call = call_at(seed, row, index);
            cr_assert_eq(excerpt_add_entry(&excerpt, row, &call), 0);
        }
        excerpt_finish(&excerpt);
        size_t inside = 0, entries = 0;
        for (size_t row = 0; row < ROWS; row++) {
            check_row(&excerpt, seed, row, &inside);
            entries += excerpt.rows[row].count;
        }
        cr_assert(inside <= MOST_CALLS && inside >= MOST_CALLS - 2 * ROWS, "%zu", inside);
        cr_assert_leq(entries, inside + (size_t)ROWS * (INTERVALS + 1));
        cr_assert(excerpt.from_ns <= excerpt.focus_ns && excerpt.focus_ns <= excerpt.until_ns);
        excerpt_clear(&excerpt);
    }
}

#ifdef MPIWATCH_OTF2
static struct otf2_record record_at(uint64_t lane, uint64_t index)
{
    struct otf2_record record = {.type = index % RECORD_FLUSH, .ns = index * index};
    for (size_t i = 0; i < index % (OTF2_RECORD_WORDS + 1); i++)
        record.words[i] = hash_mix_word(lane, index + i) >> index % 64;
    return record;
}

struct expectation {
    uint64_t lane, index;
};

static int expect_record(void *context, const struct otf2_record *record)
{
    struct expectation *next = context;
    const struct otf2_record wanted = record_at(next->lane, next->index++);
    return record->type == wanted.type && record->ns == wanted.ns &&
                   memcmp(record->words, wanted.words, sizeof wanted.words) == 0
               ? 0
               : -1;
}

Test(sorter, gives_each_lane_its_own_records_back)
{
    enum { LANES = 40000, EVERY = 4000 };
    struct sorter *sorter = sorter_create("/tmp", LANES);
    cr_assert_not_null(sorter);
    for (uint64_t index = 0; index < LANES / 10; index++)
        for (uint64_t lane = 0; lane < LANES; lane += EVERY) {
            const struct otf2_record record = record_at(lane, index);
            if (index < lane / 10 && sorter_add(sorter, lane, &record) != 0)
                cr_assert_fail();
        }
    for (uint64_t lane = 0; lane < LANES; lane += EVERY) {
        struct expectation next = {.lane = lane};
        cr_assert_eq(sorter_read(sorter, lane, expect_record, &next), 0);
        cr_assert_eq(next.index, lane / 10);
    }
    sorter_destroy(sorter);
}
#endif
