#include "client/hook/segment/instant_rows.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { SEEDS = 60, STEPS = 300, MOST_EACH = 4 };

static struct segment_instants table;

/* Every row that was ever added. Its entries carry the step at which it was closed. */
static struct model {
    struct {
        uint64_t id;
        uint32_t closed_at;
        uint8_t peers, groups;
    } rows[STEPS];
    size_t closed, count;
} model;

static void add(struct instant_rows *writer)
{
    const uint64_t ns = model.count ? instant_time_ns(model.rows[model.count - 1].id) + 1 : 0;
    const uint64_t id = model.rows[model.count++].id = instant_next(ns, table.head.threshold);
    cr_assert(instant_rows_add(writer, (struct segment_instant){.id = id, .at_ticks = ~id}));
}

static void close_rows(struct instant_rows *writer, uint32_t step, uint8_t peers, uint8_t groups)
{
    union segment_instant_entry entries[2 * MOST_EACH];
    for (uint32_t i = 0; i < 2 * MOST_EACH; i++)
        entries[i].peer = (struct segment_instant_peer){.sent = step, .rank = i};
    cr_assert(instant_rows_close(writer, entries, peers, groups));
    for (; model.closed < model.count; model.closed++) {
        model.rows[model.closed].closed_at = step;
        model.rows[model.closed].peers = peers;
        model.rows[model.closed].groups = groups;
    }
}

/* Reads the table as the agent does. */
static bool agrees_with_model(const struct instant_rows *writer)
{
    uint32_t row = 0, entry = 0, open = 0;
    for (size_t m = 0; m < model.count; m++) {
        if (instant_rarity(model.rows[m].id) < table.head.threshold)
            continue;
        const uint32_t at = row++;
        if (table.rows[at].id != model.rows[m].id || table.rows[at].at_ticks != ~model.rows[m].id)
            return false;
        if (m >= model.closed) {
            open++;
            continue;
        }
        uint32_t owner = at;
        while (owner < table.head.rows_used && table.rows[owner].flags & INSTANT_AS_NEXT)
            owner++;
        if (owner == table.head.rows_used || table.rows[owner].peers != model.rows[m].peers ||
            table.rows[owner].groups != model.rows[m].groups)
            return false;
        const uint32_t count = (uint32_t)model.rows[m].peers + model.rows[m].groups;
        for (uint32_t i = 0; i < count; i++)
            if (table.entries[entry + i].peer.sent != model.rows[m].closed_at ||
                table.entries[entry + i].peer.rank != i)
                return false;
        entry += owner == at ? count : 0;
    }
    return open == writer->open && row - open == table.head.rows_used &&
           entry == table.head.entries_used && row <= writer->room.instants &&
           entry <= writer->room.entries && table.head.generation == 2UL * table.head.threshold;
}

Test(instant_rows, whatever_is_thinned_each_row_that_is_rare_enough_keeps_its_own_entries)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        unsigned state = seed;
        struct instant_rows writer = {.table = &table,
                                      .room = {24 + seed % 5 * 10, 48 + seed % 7 * 30}};
        table.head = (struct segment_instants_head){0};
        model.closed = model.count = 0;
        for (uint32_t step = 0; step < STEPS; step++) {
            if ((unsigned)rand_r(&state) % (2 + seed % 9) != 0) {
                add(&writer);
            } else {
                const uint8_t peers = (uint8_t)(rand_r(&state) % (MOST_EACH + 1));
                close_rows(&writer, step, peers, (uint8_t)(rand_r(&state) % (MOST_EACH + 1)));
            }
            cr_assert(agrees_with_model(&writer), "seed %u, step %u", seed, step);
        }
        cr_assert_gt(table.head.threshold, 0);
    }
}

Test(instant_rows, a_table_that_cannot_be_thinned_further_takes_no_more)
{
    struct instant_rows writer = {.table = &table, .room = {1, 1}};
    const union segment_instant_entry entries[2] = {0};
    table.head.threshold = INSTANT_RARITY_LIMIT - 1;
    const struct segment_instant row = {.id = instant_next(0, table.head.threshold)};
    cr_assert(instant_rows_add(&writer, row));
    cr_expect_not(instant_rows_add(&writer, row));
    cr_expect_not(instant_rows_close(&writer, entries, 1, 1));
    cr_expect_eq(table.head.rows_used, 0);
}
