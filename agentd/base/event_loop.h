/* event_loop.h - the event loop, and its timers in nanoseconds. */
#pragma once

#include "common/error.h"

#include <event2/event.h>

struct event_loop;

/* `on_signal` is called for SIGTERM and SIGINT. */
struct event_loop *event_loop_create(event_callback_fn on_signal, void *context, struct error *err);
void event_loop_destroy(struct event_loop *loop);
struct event_base *event_loop_base(const struct event_loop *loop);
int event_loop_run(struct event_loop *loop, struct error *err);

void event_loop_set_timer(struct event *timer, uint64_t delay_ns);

/* Accepts NULL. */
void event_loop_free_event(struct event *event);

/* How many descriptors this process may have open. */
size_t event_loop_descriptor_limit(void);
