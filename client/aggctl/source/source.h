/* source.h - where answers come from: results on disk, or an aggregator. */
#pragma once

#include "client/aggctl/source/http.h"
#include "common/options.h"

struct offline;

/* The options that choose a source, as the user gave them. */
struct source_choice {
    const char *from;
    const char *server;
    uint64_t timeout_ns; /* 0 for the default */
    uint64_t invocation; /* as in offline_options */
    bool is_quiet;       /* shows no progress */
};

struct option_spec source_from_option(struct source_choice *choice);
struct option_spec source_server_option(struct source_choice *choice);
struct option_spec source_timeout_option(struct source_choice *choice);

struct source {
    struct offline *offline; /* NULL for the server */
    struct http_server server;
};

/* With neither --from nor --server, opens the cluster's aggregator. Close it on failure too. */
enum exit_status source_open(struct source *source, const struct source_choice *choice,
                             struct error *err);
void source_close(struct source *source);

/* Turns an open or closed source to the choice's path, which is cheaper than opening it anew. After
 * a failure it can only be turned again, or closed. */
enum exit_status source_turn_to(struct source *source, const struct source_choice *choice,
                                struct error *err);

/* Whether nothing was chosen and the cluster's aggregator turns out not to exist. */
bool source_has_no_aggregator(const struct source *source, const struct source_choice *choice);

struct parameter {
    const char *name;  /* NULL ends the list */
    const char *value; /* NULL leaves it out */
};

struct answer {
    json_t *document; /* a new reference; NULL after a failure */
    enum exit_status status;
};

/* `path` is one of docs/reference/api.md, such as "/v1/query". */
struct answer source_ask(struct source *source, const char *path,
                         const struct parameter *parameters, struct error *err);

/* The same with any HTTP method. Results on disk take GET alone. */
struct answer source_request(struct source *source, const char *method, const char *path,
                             const struct parameter *parameters, struct error *err);
