/* request_queue.h - whose request is answered now. One user gets some of the workers only, and none
 * while too much of their answers is unread. Safe across threads. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

enum {
    REQUEST_QUEUE_USER_WORKERS = 2,
    REQUEST_QUEUE_USER_WAITING = 64,
    REQUEST_QUEUE_USER_UNREAD_BYTES = 64 * 1024 * 1024,
};

/* A request, from request_queue_add to request_queue_remove. Its address must not change. */
struct queued_request {
    LIST_ENTRY(queued_request) link;
    uint32_t user;
    enum request_stage { REQUEST_WAITING, REQUEST_WORKING, REQUEST_ANSWERED } stage;
    size_t answer_bytes;
};

/* Initialise the lock, and zero the rest. */
struct request_queue {
    pthread_mutex_t lock;
    LIST_HEAD(, queued_request) all;
};

/* Returns -1 if too many of the user's requests wait already. */
int request_queue_add(struct request_queue *queue, struct queued_request *request, uint32_t user);

/* Returns -1 if the request must go on waiting. */
int request_queue_start(struct request_queue *queue, struct queued_request *request);

void request_queue_answered(struct request_queue *queue, struct queued_request *request,
                            size_t answer_bytes);

/* The answer has been read, or never will be. */
void request_queue_remove(struct request_queue *queue, struct queued_request *request);
