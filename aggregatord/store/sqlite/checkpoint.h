/* checkpoint.h - when to checkpoint the WAL, and a thread that does most of the work. A busy writer
 * that did it alone would spend longer on that than on its records. For the writer's thread. */
#pragma once

#include "aggregatord/store/sqlite/open.h"

struct checkpoint;

struct checkpoint *checkpoint_create(const struct owned_file *file, struct error *err);
void checkpoint_destroy(struct checkpoint *checkpoint);

/* `logged_bytes` is what the WAL holds, of the `share_bytes` that it may. */
bool checkpoint_is_due(const struct checkpoint *checkpoint, uint64_t logged_bytes,
                       uint64_t share_bytes);

/* Starts a checkpoint unless one is under way. True once so few frames are left that the writer may
 * finish it. */
bool checkpoint_advance(struct checkpoint *checkpoint, uint64_t logged_bytes);

/* The length of file that is worth keeping when the WAL starts over, since growing one is slow. */
uint64_t checkpoint_room_bytes(const struct checkpoint *checkpoint);

/* Joins the thread, since only one connection can checkpoint at a time. */
void checkpoint_await(struct checkpoint *checkpoint);
