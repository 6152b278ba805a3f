/* memo.h - the results of earlier walks. A walk depends only on where it starts and on the words
 * that it reads, so if those are as they were, so is its path. That takes one load for each.
 * The walks form a trie of those words, in which the rest of a new one lies in a row. */
#pragma once

#include "client/hook/base/handle_map.h"

enum { MEMO_ROOT_BITS = 12, MEMO_NODES = 1 << 16 };

/* What follows a word: the one at this offset from the walk's start, or one of these. */
enum { MEMO_SCRIPT = UINT32_MAX - 1, MEMO_END = UINT32_MAX };

struct memo_node {
    uint64_t word;
    uint32_t next;    /* whose nodes begin just after this one */
    uint16_t sibling; /* for another word in the same place, or 0 */
    uint16_t path;    /* at the end */
};

/* Zeroes make an empty one. */
struct memo {
    uint32_t used; /* node 0 is not */
    uint16_t roots[1 << MEMO_ROOT_BITS];
    struct memo_node nodes[MEMO_NODES];
};

/* Among a node and its siblings. NULL if none has the word. */
HOT const struct memo_node *memo_match(const struct memo *memo, const struct memo_node *node,
                                       uint64_t word)
{
    for (; UNLIKELY(node->word != word); node = &memo->nodes[node->sibling])
        if (!node->sibling)
            return NULL;
    return node;
}

/* The first word is a key of the start, and not 0. */
HOT const struct memo_node *memo_root(const struct memo *memo, uint64_t key)
{
    return memo_match(memo, &memo->nodes[memo->roots[handle_hash(key, MEMO_ROOT_BITS)]], key);
}

/* Takes a walk as nodes with no siblings. If it is full, it first forgets the others. */
void memo_add(struct memo *memo, const struct memo_node *walk, size_t count);

void memo_clear(struct memo *memo);
