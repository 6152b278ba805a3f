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

static void release(struct blocking_call *call)
{
    pthread_cond_destroy(&call->finished);
    pthread_mutex_destroy(&call->lock);
    free(call);
}

static void *run(void *context)
{
    struct blocking_call *call = context;
    call->work(call->data);
    pthread_mutex_lock(&call->lock);
    call->done = true;
    const bool abandoned = call->abandoned;
    pthread_cond_signal(&call->finished);
    pthread_mutex_unlock(&call->lock);
    if (abandoned)
        release(call);
    return NULL;
}

/* The thread takes no signal, since it might never get to handle it. */
static bool start(struct blocking_call *call)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, usual;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    const bool started = pthread_create(&thread, &attributes, run, call) == 0;
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

struct blocking_call *blocking_call_create(void (*work)(void *data), const void *data, size_t size)
{
    struct blocking_call *call = malloc(sizeof *call + size);
    if (!call)
        return NULL;
    *call = (struct blocking_call){.lock = PTHREAD_MUTEX_INITIALIZER, .work = work};
    memcpy(call->data, data, size);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&call->finished, &attributes);
    pthread_condattr_destroy(&attributes);
    if (start(call))
        return call;
    release(call);
    return NULL;
}

void blocking_call_destroy(struct blocking_call *call)
{
    if (!call)
        return;
    pthread_mutex_lock(&call->lock);
    call->abandoned = true;
    const bool done = call->done;
    pthread_mutex_unlock(&call->lock);
    if (done)
        release(call);
}

const void *blocking_call_await(struct blocking_call *call, uint64_t timeout_ns)
{
    const uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + timeout_ns;
    const struct timespec until = {(time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S)};
    pthread_mutex_lock(&call->lock);
    for (bool waits = timeout_ns > 0; waits && !call->done;)
        waits = pthread_cond_timedwait(&call->finished, &call->lock, &until) == 0;
    const bool done = call->done;
    pthread_mutex_unlock(&call->lock);
    return done ? call->data : NULL;
}
