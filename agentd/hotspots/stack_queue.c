#include "agentd/hotspots/stack_queue.h"

#include "agentd/segment/control_block.h"
#include "agentd/segment/read.h"

#include <string.h>

/* With each such part of the queue that is full, half as many are kept. */
enum { PARTS = 12 };

bool stack_queue_open(struct stack_queue *queue, int segment_fd)
{
    if (!queue->mapped)
        *queue = (struct stack_queue){control_block_map_stacks(segment_fd), segment_fd, 0};
    return queue->mapped;
}

void stack_queue_close(struct stack_queue *queue)
{
    control_block_unmap_stacks(queue->mapped);
    *queue = (struct stack_queue){0};
}

/* Returns their number. The mask also strips the signature of a return address. */
static uint32_t choose_words(const struct code_map *map, const struct stacks_record *stack,
                             uint64_t *chosen)
{
    uint32_t count = 0;
    const uint64_t copied = min_u64(stack->copied_bytes, STACKS_COPIED_BYTES) / sizeof *chosen;
    for (uint64_t i = 0; i < copied; i++) {
        const uint64_t word = stack->words[i] & STACKS_VALUE_MASK;
        const uint64_t target = (stack->words[i] - stack->stack_pointer) / sizeof *chosen;
        if ((target > i && target <= copied) || (word && code_map_holds(map, word)))
            chosen[count++] = i << STACKS_VALUE_BITS | word;
    }
    return count;
}

static void append(const struct stack_queue *queue, int staging_fd, uint64_t written,
                   const uint64_t *words, size_t count)
{
    const size_t start = written % STACKS_QUEUE_WORDS;
    const size_t first = min_u64(count, STACKS_QUEUE_WORDS - start);
    control_block_write(staging_fd, queue->mapped, offsetof(struct segment_stacks, words[start]),
                        words, first * sizeof *words);
    if (first < count)
        control_block_write(staging_fd, queue->mapped, offsetof(struct segment_stacks, words),
                            words + first, (count - first) * sizeof *words);
    written += count;
    control_block_write(staging_fd, queue->mapped, offsetof(struct segment_stacks, written),
                        &written, sizeof written);
}

void stack_queue_add(struct stack_queue *queue, int staging_fd, const struct code_map *map,
                     const struct stacks_record *stack)
{
    struct {
        uint64_t read, written;
    } ends;
    uint64_t words[STACKS_HEAD_WORDS + STACKS_COPIED_WORDS];
    if (!SEGMENT_READ(queue->segment_fd, stacks, &ends, 1))
        return;
    const uint64_t used = ends.written - ends.read;
    queue->samples++;
    if (used > STACKS_QUEUE_WORDS - sizeof words / sizeof *words ||
        queue->samples < UINT32_C(1) << used * PARTS / STACKS_QUEUE_WORDS)
        return;
    const struct stacks_head head = {
        .words = choose_words(map, stack, words + STACKS_HEAD_WORDS),
        .samples = queue->samples,
        .code = stack->code,
        .stack_pointer = stack->stack_pointer,
        .frame_pointer = stack->frame_pointer,
#ifdef __aarch64__
        .link = stack->link,
#endif
    };
    memcpy(words, &head, sizeof head);
    append(queue, staging_fd, ends.written, words, STACKS_HEAD_WORDS + head.words);
    queue->samples = 0;
}
