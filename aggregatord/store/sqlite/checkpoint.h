/* checkpoint.h - when to fold the WAL into the file, and a thread that does most of it. A busy
 * writer that did it alone would spend longer on that than on its records. For the writer's thread.
 */
#pragma once

#include "aggregatord/store/sqlite/open.h"

struct backfill;

struct backfill *backfill_create(const struct owned_file *file, struct error *err);
void backfill_destroy(struct backfill *backfill);

/* `logged_bytes` is what the WAL holds, of the `share_bytes` that it may. */
bool backfill_is_due(const struct backfill *backfill, uint64_t logged_bytes, uint64_t share_bytes);

/* Starts folding, unless that is under way. True if so little is left that the writer may do it. */
bool backfill_advance(struct backfill *backfill, uint64_t logged_bytes);

/* The length of file that is worth keeping when the WAL starts over, since growing one is slow. */
uint64_t backfill_room_bytes(const struct backfill *backfill);

/* Only one connection can fold at a time. */
void backfill_await(struct backfill *backfill);
