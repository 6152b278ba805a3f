/* event_loop.h - the event loop, and its timers in nanoseconds. */
#pragma once

#include "common/error.h"

#include <event2/event.h>

struct loop;

/* `on_signal` is called for SIGTERM and SIGINT. */
struct loop *loop_create(event_callback_fn on_signal, void *context, struct error *err);
void loop_destroy(struct loop *loop);
struct event_base *loop_base(const struct loop *loop);
int loop_run(struct loop *loop, struct error *err);

void loop_set_timer(struct event *timer, uint64_t delay_ns);

/* Accepts NULL. */
void loop_free_event(struct event *event);

/* How many descriptors this process may have open. */
size_t loop_descriptor_limit(void);
