#include "agentd/hotspots/sample_counts.h"

#include <stdlib.h>
#include <string.h>

/* Optimised functions start at multiples of this, so a row's first sample can stand for all. */
enum { GRAIN_BYTES = 16 };
enum { MOST_ROWS = 32768, FIRST_ROOM = 64 };

static bool add_spot(struct spots *spots, struct spot spot)
{
    if (spots->keys.count == spots->room) {
        const uint32_t room = spots->room ? 2 * spots->room : FIRST_ROOM;
        struct spot *rows = reallocarray(spots->rows, room, sizeof *rows);
        if (!rows)
            return false;
        spots->rows = rows;
        spots->room = room;
    }
    const uint32_t count = spots->keys.count;
    const uint32_t row =
        key_index_of(&spots->keys, spot.place.module, spot.place.offset / GRAIN_BYTES);
    if (row == KEY_INDEX_FAILED)
        return false;
    if (row == count)
        spots->rows[row] = (struct spot){.place = spot.place};
    spots->rows[row].main += spot.main;
    spots->rows[row].others += spot.others;
    return true;
}

/* So that code which gets hot late in a run has its rows too. */
static bool make_room(struct spots *spots)
{
    size_t count;
    struct spot *largest = spots_largest(spots, MOST_ROWS / 2, &count);
    struct spots fewer = {0};
    bool good = largest != NULL;
    for (size_t i = 0; good && i < count; i++)
        good = add_spot(&fewer, largest[i]);
    free(largest);
    struct spots spare = good ? *spots : fewer;
    if (good)
        *spots = fewer;
    spots_clear(&spare);
    return good;
}

bool spots_add(struct spots *spots, struct code_place place, bool is_main)
{
    return (spots->keys.count < MOST_ROWS || make_room(spots)) &&
           add_spot(spots, (struct spot){place, is_main, !is_main});
}

static int by_place(const void *left, const void *right)
{
    const struct code_place *a = &((const struct spot *)left)->place;
    const struct code_place *b = &((const struct spot *)right)->place;
    if (a->module != b->module)
        return a->module > b->module ? 1 : -1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int largest_first(const void *left, const void *right)
{
    const struct spot *a = left, *b = right;
    if (a->main + a->others == b->main + b->others)
        return by_place(a, b);
    return a->main + a->others < b->main + b->others ? 1 : -1;
}

struct spot *spots_largest(const struct spots *spots, size_t most, size_t *count)
{
    const size_t all = spots->keys.count;
    struct spot *rows = calloc(all + 1, sizeof *rows);
    *count = 0;
    if (!rows || !all)
        return rows;
    memcpy(rows, spots->rows, all * sizeof *rows);
    if (all > most)
        qsort(rows, all, sizeof *rows, largest_first);
    for (size_t i = most; i < all; i++)
        rows[i].place.offset = 0;
    qsort(rows, all, sizeof *rows, by_place);
    for (size_t i = 0; i < all; i++) {
        if (*count == 0 || by_place(&rows[*count - 1], &rows[i]) != 0) {
            rows[(*count)++] = rows[i];
        } else {
            rows[*count - 1].main += rows[i].main;
            rows[*count - 1].others += rows[i].others;
        }
    }
    return rows;
}

size_t spots_bytes(const struct spots *spots)
{
    return spots->room * (sizeof *spots->rows + sizeof *spots->keys.keys) +
           spots->keys.slot_count * sizeof *spots->keys.slots;
}

void spots_clear(struct spots *spots)
{
    key_index_clear(&spots->keys);
    free(spots->rows);
    *spots = (struct spots){0};
}
