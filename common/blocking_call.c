#include "common/blocking_call.h"

#include "common/clock.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { STACK_BYTES = 512 * 1024 };

struct blocking_call {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    bool done;
    bool abandoned;
    void (*work)(void *data);
    max_align_t data[];
};

static void release(struct blocking_call *blocking_call)
{
    pthread_cond_destroy(&blocking_call->finished);
    pthread_mutex_destroy(&blocking_call->lock);
    free(blocking_call);
}

static void *run(void *context)
{
    struct blocking_call *blocking_call = context;
    blocking_call->work(blocking_call->data);
    pthread_mutex_lock(&blocking_call->lock);
    blocking_call->done = true;
    const bool abandoned = blocking_call->abandoned;
    pthread_cond_signal(&blocking_call->finished);
    pthread_mutex_unlock(&blocking_call->lock);
    if (abandoned)
        release(blocking_call);
    return NULL;
}

/* The thread takes no signal, since it might never get to handle it. */
static bool start(struct blocking_call *blocking_call)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, usual;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    const bool started = pthread_create(&thread, &attributes, run, blocking_call) == 0;
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

struct blocking_call *blocking_call_create(void (*work)(void *data), const void *data, size_t size)
{
    struct blocking_call *blocking_call = malloc(sizeof *blocking_call + size);
    if (!blocking_call)
        return NULL;
    *blocking_call = (struct blocking_call){.lock = PTHREAD_MUTEX_INITIALIZER, .work = work};
    memcpy(blocking_call->data, data, size);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&blocking_call->finished, &attributes);
    pthread_condattr_destroy(&attributes);
    if (start(blocking_call))
        return blocking_call;
    release(blocking_call);
    return NULL;
}

void blocking_call_destroy(struct blocking_call *blocking_call)
{
    if (!blocking_call)
        return;
    pthread_mutex_lock(&blocking_call->lock);
    blocking_call->abandoned = true;
    const bool done = blocking_call->done;
    pthread_mutex_unlock(&blocking_call->lock);
    if (done)
        release(blocking_call);
}

const void *blocking_call_await(struct blocking_call *blocking_call, uint64_t patience_ns)
{
    const uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + patience_ns;
    const struct timespec until = {(time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S)};
    pthread_mutex_lock(&blocking_call->lock);
    for (bool waits = patience_ns > 0; waits && !blocking_call->done;)
        waits = pthread_cond_timedwait(&blocking_call->finished, &blocking_call->lock, &until) == 0;
    const bool done = blocking_call->done;
    pthread_mutex_unlock(&blocking_call->lock);
    return done ? blocking_call->data : NULL;
}
