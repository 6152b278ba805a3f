/* folder.h - a results folder, fed to the store as agents would have sent it. */
#pragma once

#include "aggregatord/offline.h"
#include "aggregatord/store/sqlite/database.h"
#include "proto/codec.h"

struct folder;

/* Finds the records as they are now. Fails unless the folder holds a run. The observer may be NULL.
 */
struct folder *folder_create(const char *path, struct codec *codec,
                             const struct offline_observer *observer, struct error *err);
void folder_destroy(struct folder *folder);

/* Call it once, inside a transaction. */
void folder_feed(struct folder *folder, struct database *database);

/* These describe the folder once it has been fed. */
struct offline_counts folder_counts(const struct folder *folder);
uint64_t folder_bytes(const struct folder *folder);
/* A sentence on what had to be passed over; false if nothing was. */
bool folder_note(const struct folder *folder, struct error *note);
