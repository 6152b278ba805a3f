#include "client/hook/hotspots/stacks.h"

#include "client/hook/base/heap.h"
#include "client/hook/paths/paths.h"
#include "client/hook/segment/rows.h"
#include "client/preload/loaded.h"
#include "client/preload/loader_lock.h"

static struct {
    struct segment_stacks *queue;
    uintptr_t *copy; /* STACKS_COPIED_WORDS, all zeros between two stacks */
    uint64_t unloads;
} stacks;

bool stacks_open(struct segment_stacks *queue)
{
    if (!stacks.copy && rows_populate(queue, sizeof *queue))
        stacks.copy = heap_alloc(STACKS_COPIED_WORDS * sizeof *stacks.copy);
    stacks.queue = stacks.copy ? queue : NULL;
    stacks.unloads = loaded_counts().unloads;
    return stacks.queue;
}

static uint64_t word_at(uint64_t position)
{
    return LOAD_RELAXED(stacks.queue->words[position % STACKS_QUEUE_WORDS]);
}

static void unwind(const struct stacks_head *head, uint64_t first_word)
{
    for (uint64_t at = first_word; at < first_word + head->words; at++)
        stacks.copy[(word_at(at) >> STACKS_VALUE_BITS) % STACKS_COPIED_WORDS] =
            word_at(at) & STACKS_VALUE_MASK;
    const uintptr_t low = head->stack_pointer;
    paths_count_stack((struct stack_cursor){.code = (const void *)head->code,
                                            .stack_pointer = low,
                                            .frame_pointer = head->frame_pointer,
                                            .link = head->link,
                                            .copy = {low, low + STACKS_COPIED_BYTES,
                                                     (uintptr_t)stacks.copy - low}},
                      head->samples);
    memset(stacks.copy, 0, STACKS_COPIED_BYTES);
}

/* Stacks from before an unload would be read by the tables of whatever has come in its place. */
void stacks_unwind(void)
{
    struct segment_stacks *queue = stacks.queue;
    const uint64_t written = queue ? LOAD_ACQUIRE(queue->written) : 0;
    if (!queue || written == queue->read)
        return;
    KEEP_ERRNO;
    LOADER_LOCK(is_held);
    if (!is_held)
        return;
    const uint64_t unloads = loaded_counts().unloads;
    const bool is_sound = unloads == stacks.unloads && written - queue->read <= STACKS_QUEUE_WORDS;
    for (uint64_t at = queue->read; is_sound && written - at >= STACKS_HEAD_WORDS;) {
        uint64_t words[STACKS_HEAD_WORDS];
        for (size_t i = 0; i < STACKS_HEAD_WORDS; i++)
            words[i] = word_at(at++);
        struct stacks_head head;
        memcpy(&head, words, sizeof head);
        if (head.words > written - at || head.stack_pointer % sizeof(uintptr_t))
            break;
        unwind(&head, at);
        at += head.words;
    }
    stacks.unloads = unloads;
    SEGMENT_SET(queue->read, written);
}
