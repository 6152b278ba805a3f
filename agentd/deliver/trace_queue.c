#include "agentd/deliver/trace_queue.h"

#include "common/array.h"
#include "common/saturating.h"

#include <stdlib.h>
#include <string.h>

/* This bounds the number of blocks, and with it the search for a part's. */
enum { LEAST_COST_BYTES = 4096 };

struct block {
    struct block *next;
    struct frame frame;
    uint8_t bytes[];
};

struct user_blocks {
    uint32_t uid;
    size_t bytes;
    struct block *first, *last;
};

struct trace_queue {
    size_t max_bytes;
    size_t bytes;
    struct user_blocks *users; /* who have a block */
    size_t count;
    size_t turn;
    struct block *taken;
};

struct trace_queue *trace_queue_create(size_t max_bytes, struct error *err)
{
    struct trace_queue *queue = malloc(sizeof *queue);
    if (queue)
        *queue = (struct trace_queue){.max_bytes = max_bytes};
    else
        error_describe(err, "out of memory");
    return queue;
}

void trace_queue_destroy(struct trace_queue *queue)
{
    if (!queue)
        return;
    for (struct frame frame; trace_queue_take(queue, &frame);)
        continue;
    free(queue->taken);
    free(queue->users);
    free(queue);
}

static size_t cost_of(const struct frame *frame)
{
    return max_u64(sizeof(struct block) + frame->size, LEAST_COST_BYTES);
}

/* Unlinks the user's block after `before`, or the first if that is NULL, for the caller to free. */
static struct block *remove_block(struct trace_queue *queue, size_t index, struct block *before)
{
    struct user_blocks *user = &queue->users[index];
    struct block **link = before ? &before->next : &user->first, *block = *link;
    *link = block->next;
    if (user->last == block)
        user->last = before;
    user->bytes -= cost_of(&block->frame);
    queue->bytes -= cost_of(&block->frame);
    if (!user->first) {
        memmove(user, user + 1, (--queue->count - index) * sizeof *user);
        queue->turn -= queue->turn > index;
    }
    return block;
}

static struct user_blocks *find_or_add(struct trace_queue *queue, uint32_t uid)
{
    for (size_t i = 0; i < queue->count; i++)
        if (queue->users[i].uid == uid)
            return &queue->users[i];
    if (!ARRAY_RESERVE(queue->users, queue->count, 1))
        return NULL;
    queue->users[queue->count] = (struct user_blocks){.uid = uid};
    return &queue->users[queue->count++];
}

static size_t who_holds_most(const struct trace_queue *queue)
{
    size_t most = 0;
    for (size_t i = 1; i < queue->count; i++)
        most = queue->users[i].bytes > queue->users[most].bytes ? i : most;
    return most;
}

size_t trace_queue_add(struct trace_queue *queue, const struct frame *frame)
{
    struct block *block = malloc(sizeof *block + frame->size);
    struct user_blocks *user = block ? find_or_add(queue, frame->owner) : NULL;
    if (!user) {
        free(block);
        return 1;
    }
    *block = (struct block){.frame = *frame};
    block->frame.bytes = memcpy(block->bytes, frame->bytes, frame->size);
    *(user->last ? &user->last->next : &user->first) = block;
    user->last = block;
    user->bytes += cost_of(frame);
    queue->bytes += cost_of(frame);
    size_t lost = 0;
    for (; queue->bytes > queue->max_bytes; lost++)
        free(remove_block(queue, who_holds_most(queue), NULL));
    return lost;
}

static void hand_out(struct trace_queue *queue, struct block *block, struct frame *frame)
{
    free(queue->taken);
    queue->taken = block;
    *frame = block->frame;
}

bool trace_queue_take(struct trace_queue *queue, struct frame *frame)
{
    if (queue->count == 0)
        return false;
    const size_t index = queue->turn % queue->count;
    queue->turn = index + 1;
    hand_out(queue, remove_block(queue, index, NULL), frame);
    return true;
}

bool trace_queue_take_of_part(struct trace_queue *queue, uint64_t part, struct frame *frame)
{
    for (size_t i = 0; i < queue->count; i++)
        for (struct block *before = NULL, *block = queue->users[i].first; block;
             before = block, block = block->next)
            if (block->frame.header.part == part) {
                hand_out(queue, remove_block(queue, i, before), frame);
                return true;
            }
    return false;
}
