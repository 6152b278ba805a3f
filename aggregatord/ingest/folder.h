/* folder.h - a results folder, fed to the store as agents would have sent it. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct codec;
struct database;
struct folder;
struct run_index;

/* Called often while a folder is read, with its number of files and the share that is done. */
struct folder_observer {
    void (*tell)(void *context, size_t files, double share);
    void *context;
};

struct folder_counts {
    uint64_t files, bytes;
    uint64_t runs;       /* in the folder */
    uint64_t added_runs; /* these two are set only by an import */
    bool changed;
    uint64_t records;
    uint64_t damaged; /* stretches of a file, or records, that had to be passed over */
};

/* Indexes the present records. Fails unless the folder holds a run. The observer may be NULL.
 * With `known`, the runs that it still has afterwards are left out, and the others are numbered as
 * if they were not. */
struct folder *folder_create(const char *path, struct codec *codec,
                             const struct folder_observer *observer, struct run_index *known,
                             struct error *err);
void folder_destroy(struct folder *folder);

/* Call it once, inside a transaction. */
void folder_feed(struct folder *folder, struct database *database);

/* Once the feeding is known to have succeeded, and only with a run index. */
void folder_save_known(const struct folder *folder);

/* These describe the folder once it has been fed. */
struct folder_counts folder_counts(const struct folder *folder);
/* A sentence on what had to be passed over; false if nothing was. */
bool folder_note(const struct folder *folder, struct error *note);
