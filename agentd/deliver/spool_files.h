/* spool_files.h - the spool's folder: a numbered file for each record, so that any one can be
 * dropped without rewriting the others, and damage to one spoils no other. */
#pragma once

#include "proto/frame.h"

struct shelf;

struct shelf *shelf_create(const char *folder, struct error *err);
void shelf_destroy(struct shelf *shelf);

/* Calls `visit` with each number, ascending, until it fails. */
int shelf_list(struct shelf *shelf, int (*visit)(void *context, uint64_t number, struct error *err),
               void *context, struct error *err);

/* Leaves nothing behind if it fails. */
int shelf_put(struct shelf *shelf, uint64_t number, const struct frame *frame, struct error *err);

enum shelf_status {
    SHELF_WHOLE,
    SHELF_DAMAGED,
    SHELF_TRY_LATER, /* out of descriptors or memory */
};

/* The frame lasts until the next call. */
enum shelf_status shelf_get(struct shelf *shelf, uint64_t number, struct frame *frame,
                            uint64_t *age_ns, struct error *err);

void shelf_remove(struct shelf *shelf, uint64_t number);
