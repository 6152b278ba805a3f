/* server.h - the API on one socket, with threads and database connections of its own. */
#pragma once

#include "aggregatord/http/authenticate.h"
#include "aggregatord/ingest/agents.h"
#include "aggregatord/store/sqlite/open.h"
#include "aggregatord/store/trace_writer.h"

struct server;

/* All of it stays the caller's. */
struct server_setup {
    int listening_fd;
    bool is_https; /* else it is a Unix socket */
    size_t most_connections;
    const struct owned_file *file;
    const char *path;
    struct agents *agents;
    struct writer *writer;
    struct trace_writer *traces;
    struct window_orders *orders;
    struct authenticator *auth;
    struct tokens *tokens;
};

struct server *server_create(const struct server_setup *setup, struct error *err);
void server_destroy(struct server *server);
