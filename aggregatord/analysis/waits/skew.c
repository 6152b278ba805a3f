#include "aggregatord/analysis/waits/skew.h"

#include "common/array.h"

#include <stdlib.h>

/* An anchor moves the ids far further than the hours that this is. */
enum { STRETCH_BITS = 28 };

/* Its counts are those of any one node that is spoiled in the stretch. */
#define SOME_NODE UINT64_MAX

static struct skew_count *count_of(struct skew *skew, uint64_t stretch, uint64_t node)
{
    const uint32_t known = skew->stretches.count;
    const uint32_t row =
        skew->lacks_memory ? KEY_INDEX_FAILED : key_index_of(&skew->stretches, stretch, node);
    skew->lacks_memory =
        row == KEY_INDEX_FAILED || (row == known && !ARRAY_RESERVE(skew->counts, known, 1));
    if (skew->lacks_memory)
        return NULL;
    if (row == known)
        skew->counts[row] = (struct skew_count){0};
    return &skew->counts[row];
}

void skew_add(struct skew *skew, const struct instant_note *a, const struct instant_note *b,
              bool is_impossible)
{
    for (int end = 0; end < 2; end++) {
        struct skew_count *count =
            count_of(skew, a->id >> STRETCH_BITS, (end ? a : b)->member->node);
        if (count)
            *count = (struct skew_count){count->compared + 1, count->impossible + is_impossible};
    }
}

void skew_merge(struct skew *skew, const struct skew *other)
{
    skew->lacks_memory |= other->lacks_memory;
    for (uint32_t row = 0; row < other->stretches.count && !skew->lacks_memory; row++) {
        struct skew_count *count =
            count_of(skew, other->stretches.keys[row].first, other->stretches.keys[row].second);
        if (count) {
            count->compared += other->counts[row].compared;
            count->impossible += other->counts[row].impossible;
        }
    }
}

/* Of two nodes that are apart, only one sees the impossible, and only half of the time if its
 * counts have wrapped. */
static bool is_spoiled(const struct skew_count *count)
{
    return count && 8 * (uint64_t)count->impossible > count->compared;
}

void skew_complete(struct skew *skew)
{
    const uint32_t rows = skew->stretches.count;
    for (uint32_t row = 0; row < rows && !skew->lacks_memory; row++) {
        struct skew_count *some = is_spoiled(&skew->counts[row])
                                      ? count_of(skew, skew->stretches.keys[row].first, SOME_NODE)
                                      : NULL;
        if (some)
            *some = skew->counts[row];
    }
    skew->is_complete = true;
}

bool skew_spoils(struct skew *skew, const struct instant_note *note)
{
    return is_spoiled(count_of(skew, note->id >> STRETCH_BITS, note->member->node));
}

bool skew_spoils_some(struct skew *skew, uint64_t id)
{
    return is_spoiled(count_of(skew, id >> STRETCH_BITS, SOME_NODE));
}

void skew_clear(struct skew *skew)
{
    key_index_clear(&skew->stretches);
    free(skew->counts);
}
