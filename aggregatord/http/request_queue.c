#include "aggregatord/http/request_queue.h"

#include <stdbool.h>

struct load {
    size_t workers;
    size_t unread_bytes;
};

static struct load load_of(const struct request_queue *queue, uint32_t user)
{
    struct load load = {0};
    const struct queued_request *request;
    LIST_FOREACH(request, &queue->started, link)
        if (request->user == user) {
            load.workers += request->stage == REQUEST_WORKING;
            load.unread_bytes += request->answer_bytes;
        }
    return load;
}

int request_queue_start(struct request_queue *queue, struct queued_request *request)
{
    pthread_mutex_lock(&queue->lock);
    const struct load load = load_of(queue, request->user);
    const bool may = load.workers < REQUEST_QUEUE_USER_WORKERS &&
                     load.unread_bytes < REQUEST_QUEUE_USER_UNREAD_BYTES;
    if (may) {
        request->stage = REQUEST_WORKING;
        LIST_INSERT_HEAD(&queue->started, request, link);
    }
    pthread_mutex_unlock(&queue->lock);
    return may ? 0 : -1;
}

void request_queue_answered(struct request_queue *queue, struct queued_request *request,
                            size_t answer_bytes)
{
    pthread_mutex_lock(&queue->lock);
    request->stage = REQUEST_ANSWERED;
    request->answer_bytes = answer_bytes;
    pthread_mutex_unlock(&queue->lock);
}

void request_queue_remove(struct request_queue *queue, struct queued_request *request)
{
    pthread_mutex_lock(&queue->lock);
    if (request->stage != REQUEST_WAITING)
        LIST_REMOVE(request, link);
    pthread_mutex_unlock(&queue->lock);
}
