#include "agentd/hotspots/sample_counts.h"

#include "common/array.h"

#include <stdlib.h>
#include <string.h>

/* Optimised functions start at multiples of this, so a row's first sample can stand for all. */
enum { GRAIN_BYTES = 16 };
enum { MOST_ROWS = 32768 };

static bool add_count(struct sample_counts *counts, struct sample_count counted)
{
    const uint32_t count = counts->keys.count;
    if (!ARRAY_RESERVE(counts->rows, count, 1))
        return false;
    const uint32_t row =
        key_index_of(&counts->keys, counted.place.module, counted.place.offset / GRAIN_BYTES);
    if (row == KEY_INDEX_FAILED)
        return false;
    if (row == count)
        counts->rows[row] = (struct sample_count){.place = counted.place};
    counts->rows[row].main += counted.main;
    counts->rows[row].others += counted.others;
    return true;
}

/* Merges the colder half of the rows by module, so that code which gets hot late in a run has rows
 * too. */
static bool make_room(struct sample_counts *counts)
{
    size_t count;
    struct sample_count *largest = sample_counts_largest(counts, MOST_ROWS / 2, &count);
    struct sample_counts fewer = {0};
    bool good = largest != NULL;
    for (size_t i = 0; good && i < count; i++)
        good = add_count(&fewer, largest[i]);
    free(largest);
    struct sample_counts spare = good ? *counts : fewer;
    if (good)
        *counts = fewer;
    sample_counts_clear(&spare);
    return good;
}

bool sample_counts_add(struct sample_counts *counts, struct code_place place, bool is_main)
{
    return (counts->keys.count < MOST_ROWS || make_room(counts)) &&
           add_count(counts, (struct sample_count){place, is_main, !is_main});
}

static int by_place(const void *left, const void *right)
{
    const struct code_place *a = &((const struct sample_count *)left)->place;
    const struct code_place *b = &((const struct sample_count *)right)->place;
    if (a->module != b->module)
        return a->module > b->module ? 1 : -1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int largest_first(const void *left, const void *right)
{
    const struct sample_count *a = left, *b = right;
    if (a->main + a->others == b->main + b->others)
        return by_place(a, b);
    return a->main + a->others < b->main + b->others ? 1 : -1;
}

/* Returns how many rows are left. */
static size_t sum_by_place(struct sample_count *rows, size_t count)
{
    qsort(rows, count, sizeof *rows, by_place);
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        if (left == 0 || by_place(&rows[left - 1], &rows[i]) != 0) {
            rows[left++] = rows[i];
        } else {
            rows[left - 1].main += rows[i].main;
            rows[left - 1].others += rows[i].others;
        }
    }
    return left;
}

struct sample_count *sample_counts_largest(const struct sample_counts *counts, size_t most,
                                           size_t *count)
{
    size_t all = counts->keys.count;
    struct sample_count *rows = calloc(all + 1, sizeof *rows);
    *count = 0;
    if (!rows || !all)
        return rows;
    memcpy(rows, counts->rows, all * sizeof *rows);
    if (all > most) {
        qsort(rows, all, sizeof *rows, largest_first);
        struct sample_count *rest = rows + most;
        for (size_t i = 0; i < all - most; i++)
            rest[i].place.offset = 0;
        const size_t modules = sum_by_place(rest, all - most);
        qsort(rest, modules, sizeof *rest, largest_first);
        for (size_t i = most; i < modules; i++)
            rest[i].place.module = 0;
        all = most + modules;
    }
    *count = sum_by_place(rows, all);
    return rows;
}

size_t sample_counts_bytes(const struct sample_counts *counts)
{
    return array_capacity(counts->keys.count) * (sizeof *counts->rows + sizeof *counts->keys.keys) +
           counts->keys.slot_count * sizeof *counts->keys.slots;
}

void sample_counts_clear(struct sample_counts *counts)
{
    key_index_clear(&counts->keys);
    free(counts->rows);
    *counts = (struct sample_counts){0};
}
