#include "agentd/base/event_loop.h"

#include "common/units.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

static const int stop_signals[] = {SIGTERM, SIGINT};
enum { STOP_SIGNALS = sizeof stop_signals / sizeof *stop_signals };

struct event_loop {
    struct event_base *base;
    struct event *signals[STOP_SIGNALS];
};

/* A private agent inherits the job's environment, so libevent must not take settings from it. */
static struct event_base *create_base(void)
{
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME |
                                      EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static int catch_signals(struct event_loop *loop, event_callback_fn on_signal, void *context)
{
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < STOP_SIGNALS; i++) {
        loop->signals[i] = evsignal_new(loop->base, stop_signals[i], on_signal, context);
        if (!loop->signals[i] || event_add(loop->signals[i], NULL) != 0)
            return -1;
        sigaddset(&caught, stop_signals[i]);
    }
    return sigprocmask(SIG_UNBLOCK, &caught, NULL);
}

struct event_loop *event_loop_create(event_callback_fn on_signal, void *context, struct error *err)
{
    struct event_loop *loop = calloc(1, sizeof *loop);
    if (loop)
        loop->base = create_base();
    if (loop && loop->base && catch_signals(loop, on_signal, context) == 0)
        return loop;
    error_describe(err, "cannot set up the event loop");
    event_loop_destroy(loop);
    return NULL;
}

void event_loop_destroy(struct event_loop *loop)
{
    if (!loop)
        return;
    for (size_t i = 0; i < STOP_SIGNALS; i++)
        event_loop_free_event(loop->signals[i]);
    if (loop->base)
        event_base_free(loop->base);
    free(loop);
}

struct event_base *event_loop_base(const struct event_loop *loop)
{
    return loop->base;
}

int event_loop_run(struct event_loop *loop, struct error *err)
{
    return event_base_dispatch(loop->base) < 0 ? error_set(err, "the event loop failed") : 0;
}

void event_loop_set_timer(struct event *timer, uint64_t delay_ns)
{
    const uint64_t us = (delay_ns + NS_PER_US - 1) / NS_PER_US;
    const uint64_t us_per_s = NS_PER_S / NS_PER_US;
    event_add(timer, &(struct timeval){(time_t)(us / us_per_s), (suseconds_t)(us % us_per_s)});
}

void event_loop_free_event(struct event *event)
{
    if (event)
        event_free(event);
}

size_t event_loop_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}
