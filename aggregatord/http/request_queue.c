#include "aggregatord/http/request_queue.h"

#include <stdbool.h>

struct load {
    size_t requests[REQUEST_ANSWERED + 1];
    size_t unread_bytes;
};

static struct load load_of(const struct request_queue *queue, uint32_t user)
{
    struct load load = {0};
    const struct queued_request *request;
    LIST_FOREACH(request, &queue->all, link)
        if (request->user == user) {
            load.requests[request->stage]++;
            load.unread_bytes += request->answer_bytes;
        }
    return load;
}

int request_queue_add(struct request_queue *queue, struct queued_request *request, uint32_t user)
{
    *request = (struct queued_request){.user = user, .stage = REQUEST_WAITING};
    pthread_mutex_lock(&queue->lock);
    const bool has_room =
        load_of(queue, user).requests[REQUEST_WAITING] < REQUEST_QUEUE_USER_WAITING;
    if (has_room)
        LIST_INSERT_HEAD(&queue->all, request, link);
    pthread_mutex_unlock(&queue->lock);
    return has_room ? 0 : -1;
}

int request_queue_start(struct request_queue *queue, struct queued_request *request)
{
    pthread_mutex_lock(&queue->lock);
    const struct load load = load_of(queue, request->user);
    const bool may = load.requests[REQUEST_WORKING] < REQUEST_QUEUE_USER_WORKERS &&
                     load.unread_bytes < REQUEST_QUEUE_USER_UNREAD_BYTES;
    if (may)
        request->stage = REQUEST_WORKING;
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
    LIST_REMOVE(request, link);
    pthread_mutex_unlock(&queue->lock);
}
