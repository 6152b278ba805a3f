/* names.h - the segment's modules and communicators. Rows count from 1, and 0 is "no room". */
#pragma once

#include "proto/segment.h"

void names_open(struct segment_labels *table);

/* The row of the module that holds an address, and the address within it. */
union segment_site names_locate(const void *address);

bool names_is_mpi4py(uint16_t module);

uint16_t names_add_communicator(const struct segment_communicator *communicator);
void names_rename(uint16_t row, const char name[SEGMENT_NAME_BYTES]);
