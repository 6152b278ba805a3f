/* trace_queue.h - blocks of traces that wait for the link, in memory, within a budget. */
#pragma once

#include "proto/frame.h"

struct trace_queue;

struct trace_queue *trace_queue_create(size_t max_bytes, struct error *err);
void trace_queue_destroy(struct trace_queue *queue);

/* Copies the frame. To make room it drops the oldest blocks of the user who holds the most, so that
 * a later block shows the gap. Returns how many blocks were lost. */
size_t trace_queue_add(struct trace_queue *queue, const struct frame *frame);

/* Removes the next block, giving users their turns. The frame lasts until the next is taken. */
bool trace_queue_take(struct trace_queue *queue, struct frame *frame);

/* The same for the oldest block of one part. */
bool trace_queue_take_of_part(struct trace_queue *queue, uint64_t part, struct frame *frame);
