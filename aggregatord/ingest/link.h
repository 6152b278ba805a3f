/* link.h - one agent's connection, and what all of them share. Only ingest.c and link.c see it. */
#pragma once

#include "aggregatord/ingest/agents.h"
#include "aggregatord/ingest/window_orders.h"
#include "aggregatord/store/trace_writer.h"
#include "common/log_throttle.h"

#include <event2/bufferevent.h>

struct link;
TAILQ_HEAD(link_queue, link);

/* Memory that all links share. It can be overdrawn by one frame. */
struct link_pool {
    size_t used_bytes;
    struct link_queue waiting;
};

struct links {
    struct agents *agents;
    struct writer *writer;
    struct trace_writer *traces;
    struct codec *codec;
    struct link_queue all;
    size_t open_count;
    struct link_pool queued;     /* whole frames that the writer has */
    struct link_pool assembling; /* large frames that are still arriving */
    struct log_throttle failed_handshakes;
    struct log_throttle dropped_links;
    struct log_throttle refused_records;
};

/* Takes the stream, whose TLS handshake, if any, is still to come. */
void link_open(struct links *links, struct bufferevent *stream, const char *peer);

/* Acknowledges what the writer has committed, and lets waiting links go on. */
void links_acknowledge(struct links *links);

/* Sends the order to each of its nodes that is connected. `context` is the links. */
void links_send_order(void *context, const struct window_order *order);

/* Stop the writer first. */
void links_close_all(struct links *links);
