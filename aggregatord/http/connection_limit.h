/* connection_limit.h - the open connections of one listening socket. When it is full, whoever has
 * the most loses their oldest, so idle connections keep nobody out. Safe across threads. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>

struct connection_limit;

struct connection_limit *connection_limit_create(size_t capacity, struct error *err);
void connection_limit_destroy(struct connection_limit *limit);

/* True if a connection was shut down to make room. Its owner then reads EOF, and closes it. */
bool connection_limit_add(struct connection_limit *limit, int fd);
/* Before the descriptor is closed. */
void connection_limit_remove(struct connection_limit *limit, int fd);
