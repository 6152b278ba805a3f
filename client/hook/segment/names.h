/* names.h - the segment's modules and communicators. Rows count from 1, and 0 is "no room". */
#pragma once

#include "proto/segment.h"

void names_open(struct segment_labels *table);

/* The row of the module that holds an address, and the address within it.
 * None while the program keeps the loader's lock. */
union segment_site names_locate(const void *address);

/* The same for a frame of a path. */
union segment_site names_locate_frame(const void *address);

/* The same for a module that has earned a row. */
union segment_site names_locate_costly(const void *address);

/* Whether the first rows are taken, and some are left to be earned. */
bool names_modules_must_earn(void);
bool names_communicators_must_earn(void);

bool names_is_mpi4py(uint16_t module);

/* One that has earned its row gets a row past SEGMENT_FIRST_COMMUNICATORS, and no other does. */
uint16_t names_add_communicator(const struct segment_communicator *communicator, bool has_earned);
void names_rename(uint16_t row, const char name[SEGMENT_NAME_BYTES]);
