#include "client/hook/segment/instant_rows.h"

#include "client/hook/segment/rows.h"

#include <string.h>

enum { BACKED_A_STEP = 256 };

/* Backs an array up to `wanted` rows. */
static bool back(void *rows, size_t row_bytes, uint32_t *backed, uint32_t wanted, uint32_t most)
{
    if (wanted <= *backed)
        return true;
    const uint32_t until = (uint32_t)min_u64(wanted + BACKED_A_STEP, most);
    if (!rows_populate((char *)rows + *backed * row_bytes, (until - *backed) * row_bytes))
        return false;
    *backed = until;
    return true;
}

static void begin_change(struct segment_instants *table)
{
    SEGMENT_ADD(table->head.generation, 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

/* The entries of rows that share them pass to the last of those that stays. */
static void drop_common_rows(struct instant_rows *writer)
{
    struct segment_instants *table = writer->table;
    struct segment_instants_head *head = &table->head;
    const uint32_t used = head->rows_used, end = used + writer->open;
    uint32_t kept = 0, read_entries = 0;
    head->rows_used = head->entries_used = 0;
    for (uint32_t i = 0; i < end; i++) {
        const struct segment_instant row = table->rows[i];
        if (instant_rarity(row.id) >= head->threshold)
            table->rows[kept++] = row;
        if (i >= used || row.flags & INSTANT_AS_NEXT)
            continue;
        const uint32_t count = (uint32_t)row.peers + row.groups;
        if (kept > head->rows_used) {
            struct segment_instant *last = &table->rows[kept - 1];
            last->flags &= (uint8_t)~INSTANT_AS_NEXT;
            last->peers = row.peers;
            last->groups = row.groups;
            memmove(&table->entries[head->entries_used], &table->entries[read_entries],
                    count * sizeof *table->entries);
            head->entries_used += count;
            head->rows_used = kept;
        }
        read_entries += count;
    }
    writer->open = kept - head->rows_used;
}

static bool thin(struct instant_rows *writer)
{
    struct segment_instants *table = writer->table;
    if (table->head.threshold + 1 >= INSTANT_RARITY_LIMIT)
        return false;
    begin_change(table);
    table->head.threshold++;
    drop_common_rows(writer);
    SEGMENT_ADD(table->head.generation, 1);
    return true;
}

bool instant_rows_add(struct instant_rows *writer, struct segment_instant row)
{
    struct segment_instants *table = writer->table;
    while (table->head.rows_used + writer->open >= writer->room.instants) {
        if (!thin(writer))
            return false;
        if (instant_rarity(row.id) < table->head.threshold)
            return true;
    }
    const uint32_t at = table->head.rows_used + writer->open;
    if (!back(table->rows, sizeof row, &writer->backed.instants, at + 1, writer->room.instants))
        return false;
    row.flags |= INSTANT_AS_NEXT;
    table->rows[at] = row;
    writer->open++;
    return true;
}

bool instant_rows_close(struct instant_rows *writer, const union segment_instant_entry *entries,
                        uint8_t peers, uint8_t groups)
{
    struct segment_instants *table = writer->table;
    struct segment_instants_head *head = &table->head;
    const uint32_t count = (uint32_t)peers + groups;
    while (writer->open && head->entries_used + count > writer->room.entries)
        if (!thin(writer))
            return false;
    if (!writer->open)
        return true;
    if (!back(table->entries, sizeof *entries, &writer->backed.entries, head->entries_used + count,
              writer->room.entries))
        return false;
    struct segment_instant *last = &instant_rows_open(writer)[writer->open - 1];
    last->flags &= (uint8_t)~INSTANT_AS_NEXT;
    last->peers = peers;
    last->groups = groups;
    memcpy(&table->entries[head->entries_used], entries, count * sizeof *entries);
    SEGMENT_ADD(head->entries_used, count);
    SEGMENT_ADD(head->rows_used, writer->open);
    writer->open = 0;
    return true;
}
