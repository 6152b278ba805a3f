/* dialer.h - one attempt to connect to an address, which never blocks the event loop. */
#pragma once

#include "common/address.h"

#include <event2/event.h>

/* Gets a connected, nonblocking socket, or -1 and why. It may destroy the dialer. */
typedef void dialer_done(void *context, int socket_fd, const char *failure);

struct dialer;

/* `done` is called once, later, unless the dialer is destroyed first. */
struct dialer *dialer_create(struct event_base *base, const struct address *address,
                             dialer_done *done, void *context, struct error *err);
void dialer_destroy(struct dialer *dialer);
