/* request_queue.h - whose request is answered now. One user gets some of the workers only, and none
 * while too much of their answers is unread. The others wait with their connections, whose number
 * is limited. Safe across threads. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

enum {
    REQUEST_QUEUE_USER_WORKERS = 2,
    REQUEST_QUEUE_USER_UNREAD_BYTES = 64 * 1024 * 1024,
};

/* A request, which begins as waiting. Its address must not change until request_queue_remove. */
struct queued_request {
    LIST_ENTRY(queued_request) link;
    uint32_t user;
    enum request_stage { REQUEST_WAITING, REQUEST_WORKING, REQUEST_ANSWERED } stage;
    size_t answer_bytes;
};

/* Initialise the lock, and zero the rest. */
struct request_queue {
    pthread_mutex_t lock;
    LIST_HEAD(, queued_request) started;
};

/* Returns -1 if the request must go on waiting. */
int request_queue_start(struct request_queue *queue, struct queued_request *request);

void request_queue_answered(struct request_queue *queue, struct queued_request *request,
                            size_t answer_bytes);

/* The answer has been read, or never will be. */
void request_queue_remove(struct request_queue *queue, struct queued_request *request);
