#include "client/hook/paths/memo.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { DIGITS = 6, WALKS = 5 * 5 * 5 * 5 * 5 * 5 };

static struct memo memo;

/* The words of a number's walk are its digits in base 5. A digit 0 ends it. */
static size_t walk_of(uint32_t number, struct memo_node *walk)
{
    size_t count = 0;
    uint32_t path = 0;
    for (uint32_t digit = 1, unit = 1; digit && count < DIGITS; unit *= 5) {
        digit = number / unit % 5;
        path += digit * unit;
        walk[count++] = (struct memo_node){.word = digit + 1, .next = 8 * digit};
    }
    walk[count - 1].next = MEMO_END;
    walk[count - 1].path = (uint16_t)(path + 1);
    return count;
}

static uint16_t recall(const struct memo_node *walk, size_t count)
{
    const struct memo_node *node = memo_root(&memo, walk->word);
    for (size_t i = 1; i < count && node && node->next != MEMO_END; i++)
        node = memo_match(&memo, node + 1, walk[i].word);
    cr_assert(!node || node->next == MEMO_END, "the memo's walk is longer");
    return node ? node->path : 0;
}

Test(memo, a_walk_is_recalled_once_it_is_added_and_no_other_is)
{
    static bool is_added[WALKS + 1];
    unsigned seed = 1;
    for (int i = 0; i < 50000; i++) {
        struct memo_node walk[DIGITS];
        const size_t count = walk_of((uint32_t)rand_r(&seed) % WALKS, walk);
        const uint16_t path = walk[count - 1].path;
        cr_assert_eq(recall(walk, count), is_added[path] ? path : 0);
        memo_add(&memo, walk, count);
        is_added[path] = true;
    }
}

Test(memo, a_full_one_forgets_all_but_the_newest)
{
    struct memo_node first[] = {{.word = 1, .next = 8}, {2, MEMO_END, .path = 1}};
    memo_add(&memo, first, 2);
    for (uint32_t key = 2; key < MEMO_NODES; key++) {
        const struct memo_node walk[] = {{.word = key, .next = 8},
                                         {2, MEMO_END, .path = (uint16_t)key}};
        memo_add(&memo, walk, 2);
        cr_assert_eq(recall(walk, 2), key);
    }
    cr_assert_eq(recall(first, 2), 0);
}
