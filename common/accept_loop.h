/* accept_loop.h - accept connections, and back off instead of spinning when descriptors run out. */
#pragma once

#include "common/error.h"

#include <event2/listener.h>

/* The socket stays the caller's. Free the result only once its loop has ended. */
struct evconnlistener *accept_loop_create(struct event_base *base, int fd,
                                          evconnlistener_cb accepted, void *context,
                                          struct error *err);
