#include "client/hook/mpi/sessions.h"

#include <pthread.h>

enum { SESSIONS_LIMIT = 64 };

static struct {
    pthread_rwlock_t lock;
    size_t count;
    mpi_word handles[SESSIONS_LIMIT];
} sessions = {.lock = PTHREAD_RWLOCK_INITIALIZER};

void sessions_add(mpi_word session)
{
    pthread_rwlock_wrlock(&sessions.lock);
    if (sessions.count < SESSIONS_LIMIT)
        sessions.handles[sessions.count++] = session;
    pthread_rwlock_unlock(&sessions.lock);
}

void sessions_remove(mpi_word session)
{
    pthread_rwlock_wrlock(&sessions.lock);
    for (size_t i = sessions.count; i-- > 0;) {
        if (sessions.handles[i] == session)
            sessions.handles[i] = sessions.handles[--sessions.count];
    }
    pthread_rwlock_unlock(&sessions.lock);
}

mpi_word sessions_borrow(void)
{
    pthread_rwlock_rdlock(&sessions.lock);
    return sessions.count ? sessions.handles[0] : SESSION_NONE;
}

void sessions_return(void)
{
    pthread_rwlock_unlock(&sessions.lock);
}
