/* trace_folder.h - the daemon's folder of traces: a file for each part, within the room that the
 * database leaves. For one thread. */
#pragma once

#include "aggregatord/store/sqlite/database.h"
#include "proto/frame.h"

enum { TRACE_FOLDER_MODE = 0700, TRACE_FILE_MODE = 0600 };

struct trace_owner {
    int64_t run_id; /* 0 if the part is not known, or its run keeps no trace any more */
    uint32_t uid;
    bool is_live;
    double heard_unix_s;
};

/* With a `node`, a part that another node has reported is not known. */
struct trace_owner trace_folder_owner(struct database *database, uint64_t part, const char *node);

struct trace_folder;

/* Takes up the files that are there. It deletes those of no run, and cuts off half a frame that a
 * crash left. The database stays the caller's, and is in no transaction at any call. */
struct trace_folder *trace_folder_create(struct database *database, struct error *err);
void trace_folder_destroy(struct trace_folder *folder);

/* What the files take on disk. */
uint64_t trace_folder_bytes(const struct trace_folder *folder);

/* Deletes whole traces until the rest fit: the oldest of the user who holds the most. */
void trace_folder_trim(struct trace_folder *folder, uint64_t room_bytes);

/* Makes room in the same way, but fails rather than delete the frame's own trace. */
int trace_folder_append(struct trace_folder *folder, const struct trace_owner *owner,
                        const struct frame *frame, uint64_t room_bytes, struct error *err);

/* Looks at the next few files, and deletes those whose run has been thinned or deleted. */
void trace_folder_sweep(struct trace_folder *folder);
