/* http.h - one request to an aggregator's API. */
#pragma once

#include "common/address.h"

#include <jansson.h>
#include <limits.h>

struct http_server {
    struct address address;
    uint64_t timeout_ns;
    /* For HTTPS. */
    char ca[PATH_MAX];
    char munge_socket[PATH_MAX]; /* empty for MUNGE's default */
};

int http_parse_server(struct http_server *server, const char *text, struct error *err);

/* Whether there is not even a socket, as on a machine where nothing is installed. */
bool http_server_is_absent(const struct http_server *server);

/* As offline_get. The status is 0 if no answer came. A piece of a trace is a string. */
json_t *http_request(const struct http_server *server, const char *method, const char *target,
                     uint32_t *status, struct error *err);
