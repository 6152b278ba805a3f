/* ingest.h - all that lies between the agents' socket and the database. */
#pragma once

#include "aggregatord/ingest/agents.h"
#include "aggregatord/ingest/window_orders.h"
#include "aggregatord/store/sqlite/open.h"
#include "aggregatord/store/trace_writer.h"

#include <event2/event.h>
#include <openssl/ssl.h>

struct ingest;

/* All of it stays the caller's. */
struct ingest_setup {
    struct event_base *base;
    int listening_fd;
    SSL_CTX *tls; /* NULL on a Unix socket */
    size_t most_links;
    struct owned_file *file;
    struct agents *agents;
    struct store_limits limits;
};

struct ingest *ingest_create(const struct ingest_setup *setup, struct error *err);
/* Once the loop has ended. */
void ingest_destroy(struct ingest *ingest);

/* For the links that open from now on. */
void ingest_set_tls(struct ingest *ingest, SSL_CTX *tls);

struct writer *ingest_writer(const struct ingest *ingest);
struct trace_writer *ingest_trace_writer(const struct ingest *ingest);
struct window_orders *ingest_window_orders(const struct ingest *ingest);
