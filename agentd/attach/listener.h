/* listener.h - the agent's socket: takes one offer from each connection. */
#pragma once

#include "agentd/attach/node_ranks.h"

struct listener_settings {
    struct node_ranks *node_ranks;
    struct loss_log *loss_log;

    /* A private agent takes over each connection that asks for a hold, and serves only its own
     * user. NULL in a site's agent. */
    void (*on_hold)(void *context, int connection_fd);
    void *context;
};

struct listener;

/* Takes the listening socket, even if it fails. */
struct listener *listener_create(struct event_base *base, int socket_fd,
                                 const struct listener_settings *settings, struct error *err);
void listener_destroy(struct listener *listener);

/* Takes every offer that has been sent so far. */
void listener_drain(struct listener *listener);
