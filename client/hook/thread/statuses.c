#include "client/hook/thread/statuses.h"

#include "client/hook/base/heap.h"

#include <pthread.h>

static struct {
    pthread_mutex_t lock;
    struct statuses *first;
} spares = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct statuses *take_spare(size_t count)
{
    pthread_mutex_lock(&spares.lock);
    struct statuses **link = &spares.first;
    while (*link && (*link)->room < count)
        link = &(*link)->next_spare;
    struct statuses *spare = *link;
    if (spare)
        *link = spare->next_spare;
    pthread_mutex_unlock(&spares.lock);
    return spare;
}

struct statuses *statuses_take(size_t count)
{
    struct statuses *statuses = take_spare(count);
    size_t room = STATUSES_LEAST;
    while (room < count)
        room *= 2;
    if (!statuses &&
        (statuses = heap_alloc(sizeof *statuses + room * ABI_STATUS_WORDS * sizeof(mpi_word))))
        statuses->room = room;
    return statuses;
}

void statuses_give_back(struct statuses *statuses)
{
    if (!statuses)
        return;
    pthread_mutex_lock(&spares.lock);
    statuses->next_spare = spares.first;
    spares.first = statuses;
    pthread_mutex_unlock(&spares.lock);
}
