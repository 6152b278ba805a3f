#include "common/blocking_call.h"

#include "common/clock.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { STACK_BYTES = 512 * 1024 };

struct errand {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    bool done;
    bool abandoned;
    void (*work)(void *data);
    max_align_t data[];
};

static void release(struct errand *errand)
{
    pthread_cond_destroy(&errand->finished);
    pthread_mutex_destroy(&errand->lock);
    free(errand);
}

static void *run(void *context)
{
    struct errand *errand = context;
    errand->work(errand->data);
    pthread_mutex_lock(&errand->lock);
    errand->done = true;
    const bool abandoned = errand->abandoned;
    pthread_cond_signal(&errand->finished);
    pthread_mutex_unlock(&errand->lock);
    if (abandoned)
        release(errand);
    return NULL;
}

/* The thread takes no signal, since it might never get to handle it. */
static bool start(struct errand *errand)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, usual;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    const bool started = pthread_create(&thread, &attributes, run, errand) == 0;
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

struct errand *errand_create(void (*work)(void *data), const void *data, size_t size)
{
    struct errand *errand = malloc(sizeof *errand + size);
    if (!errand)
        return NULL;
    *errand = (struct errand){.lock = PTHREAD_MUTEX_INITIALIZER, .work = work};
    memcpy(errand->data, data, size);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&errand->finished, &attributes);
    pthread_condattr_destroy(&attributes);
    if (start(errand))
        return errand;
    release(errand);
    return NULL;
}

void errand_destroy(struct errand *errand)
{
    if (!errand)
        return;
    pthread_mutex_lock(&errand->lock);
    errand->abandoned = true;
    const bool done = errand->done;
    pthread_mutex_unlock(&errand->lock);
    if (done)
        release(errand);
}

const void *errand_await(struct errand *errand, uint64_t patience_ns)
{
    const uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + patience_ns;
    const struct timespec until = {(time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S)};
    pthread_mutex_lock(&errand->lock);
    for (bool waits = patience_ns > 0; waits && !errand->done;)
        waits = pthread_cond_timedwait(&errand->finished, &errand->lock, &until) == 0;
    const bool done = errand->done;
    pthread_mutex_unlock(&errand->lock);
    return done ? errand->data : NULL;
}
