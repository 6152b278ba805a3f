#include "agentd/deliver/trace_queue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

struct block {
    STAILQ_ENTRY(block) link;
    struct frame frame;
    uint8_t bytes[];
};

/* One for each part that has blocks here. */
struct part_blocks {
    TAILQ_ENTRY(part_blocks) link;
    uint64_t part;
    uint32_t uid;
    size_t bytes;
    uint64_t turn; /* when its user was last served */
    STAILQ_HEAD(, block) blocks;
};

struct trace_queue {
    size_t max_bytes;
    size_t bytes;
    uint64_t turns;
    TAILQ_HEAD(, part_blocks) parts;
    struct block *taken;
};

struct trace_queue *trace_queue_create(size_t max_bytes, struct error *err)
{
    struct trace_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        error_describe(err, "out of memory");
        return NULL;
    }
    queue->max_bytes = max_bytes;
    TAILQ_INIT(&queue->parts);
    return queue;
}

static size_t cost_of(const struct frame *frame)
{
    return sizeof(struct block) + frame->size;
}

/* For the caller to free. */
static struct block *remove_oldest(struct trace_queue *queue, struct part_blocks *part)
{
    struct block *block = STAILQ_FIRST(&part->blocks);
    STAILQ_REMOVE_HEAD(&part->blocks, link);
    part->bytes -= cost_of(&block->frame);
    queue->bytes -= cost_of(&block->frame);
    if (STAILQ_EMPTY(&part->blocks)) {
        TAILQ_REMOVE(&queue->parts, part, link);
        free(part);
    }
    return block;
}

void trace_queue_destroy(struct trace_queue *queue)
{
    if (!queue)
        return;
    for (struct frame frame; trace_queue_take(queue, &frame);)
        continue;
    free(queue->taken);
    free(queue);
}

static struct part_blocks *find_part(const struct trace_queue *queue, uint64_t id)
{
    struct part_blocks *part = TAILQ_FIRST(&queue->parts);
    while (part && part->part != id)
        part = TAILQ_NEXT(part, link);
    return part;
}

static size_t bytes_of_user(const struct trace_queue *queue, uint32_t uid)
{
    size_t bytes = 0;
    const struct part_blocks *part;
    TAILQ_FOREACH(part, &queue->parts, link)
        bytes += part->uid == uid ? part->bytes : 0;
    return bytes;
}

/* The largest part of the user who holds the most. */
static struct part_blocks *choose_victim(const struct trace_queue *queue)
{
    struct part_blocks *victim = NULL, *part;
    size_t most_bytes = 0;
    TAILQ_FOREACH(part, &queue->parts, link) {
        const bool same_user = victim && victim->uid == part->uid;
        const size_t bytes = same_user ? most_bytes : bytes_of_user(queue, part->uid);
        if (same_user ? part->bytes > victim->bytes : bytes > most_bytes) {
            victim = part;
            most_bytes = bytes;
        }
    }
    return victim;
}

static struct part_blocks *add_part(struct trace_queue *queue, const struct frame *frame)
{
    struct part_blocks *part = malloc(sizeof *part);
    if (!part)
        return NULL;
    *part =
        (struct part_blocks){.part = frame->header.part, .uid = frame->owner, .turn = queue->turns};
    STAILQ_INIT(&part->blocks);
    TAILQ_INSERT_TAIL(&queue->parts, part, link);
    return part;
}

size_t trace_queue_add(struct trace_queue *queue, const struct frame *frame)
{
    struct block *block = malloc(cost_of(frame));
    struct part_blocks *part = find_part(queue, frame->header.part);
    if (!block || (!part && !(part = add_part(queue, frame)))) {
        free(block);
        return 1;
    }
    block->frame = *frame;
    block->frame.bytes = memcpy(block->bytes, frame->bytes, frame->size);
    STAILQ_INSERT_TAIL(&part->blocks, block, link);
    part->bytes += cost_of(frame);
    queue->bytes += cost_of(frame);
    size_t lost = 0;
    for (; queue->bytes > queue->max_bytes && (part = choose_victim(queue)); lost++)
        free(remove_oldest(queue, part));
    return lost;
}

static bool take_from(struct trace_queue *queue, struct part_blocks *part, struct frame *frame)
{
    if (!part)
        return false;
    free(queue->taken);
    queue->taken = remove_oldest(queue, part);
    *frame = queue->taken->frame;
    return true;
}

bool trace_queue_take(struct trace_queue *queue, struct frame *frame)
{
    struct part_blocks *next = TAILQ_FIRST(&queue->parts), *part;
    if (!next)
        return false;
    TAILQ_FOREACH(part, &queue->parts, link)
        next = part->turn < next->turn ? part : next;
    queue->turns++;
    TAILQ_FOREACH(part, &queue->parts, link)
        part->turn = part->uid == next->uid ? queue->turns : part->turn;
    TAILQ_REMOVE(&queue->parts, next, link);
    TAILQ_INSERT_TAIL(&queue->parts, next, link);
    return take_from(queue, next, frame);
}

bool trace_queue_take_of_part(struct trace_queue *queue, uint64_t part, struct frame *frame)
{
    return take_from(queue, find_part(queue, part), frame);
}
