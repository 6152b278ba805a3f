#include "client/hook/paths/memo.h"

void memo_clear(struct memo *memo)
{
    if (memo->used)
        memset(memo->roots, 0, sizeof memo->roots);
    memo->used = 0;
}

void memo_add(struct memo *memo, const struct memo_node *walk, size_t count)
{
    if (memo->used + count >= MEMO_NODES)
        memo_clear(memo);
    uint16_t *link = &memo->roots[handle_hash(walk->word, MEMO_ROOT_BITS)];
    for (uint32_t at = *link; at;) {
        struct memo_node *node = &memo->nodes[at];
        if (node->word != walk->word) {
            link = &node->sibling;
            at = *link;
        } else if (node->next != walk->next || node->next == MEMO_END) {
            return; /* the same words led elsewhere, as they may once a module is replaced */
        } else {
            walk++, count--, at++;
        }
    }
    memcpy(&memo->nodes[memo->used + 1], walk, count * sizeof *walk);
    *link = (uint16_t)(memo->used + 1);
    memo->used += (uint32_t)count;
}
