/* spool_files.h - the spool's folder: a numbered file for each record, so that any one can be
 * dropped without rewriting the others, and damage to one spoils no other. */
#pragma once

#include "proto/frame.h"

struct spool_files;

struct spool_files *spool_files_create(const char *folder, struct error *err);
void spool_files_destroy(struct spool_files *files);

/* Calls `visit` with each number, ascending, until it fails. */
int spool_files_list(struct spool_files *files,
                     int (*visit)(void *context, uint64_t number, struct error *err), void *context,
                     struct error *err);

/* Leaves nothing behind if it fails. */
int spool_files_put(struct spool_files *files, uint64_t number, const struct frame *frame,
                    struct error *err);

enum spool_files_status {
    SPOOL_FILES_WHOLE,
    SPOOL_FILES_DAMAGED,
    SPOOL_FILES_TRY_LATER, /* out of descriptors or memory */
};

/* The frame lasts until the next call. */
enum spool_files_status spool_files_get(struct spool_files *files, uint64_t number,
                                        struct frame *frame, uint64_t *age_ns, struct error *err);

void spool_files_remove(struct spool_files *files, uint64_t number);
