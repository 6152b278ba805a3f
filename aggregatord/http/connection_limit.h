/* connection_limit.h - the open connections of one listening socket. When it is full, whoever has
 * the most loses their oldest, so idle connections keep nobody out. Safe across threads. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>

struct lobby;

struct lobby *lobby_create(size_t seats, struct error *err);
void lobby_destroy(struct lobby *lobby);

/* A connection that loses its seat is shut down; its owner then sees the end, and closes it.
 * Returns whether one did. */
bool lobby_enter(struct lobby *lobby, int fd);
/* Before the descriptor is closed. */
void lobby_leave(struct lobby *lobby, int fd);
