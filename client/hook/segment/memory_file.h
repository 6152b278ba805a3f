/* memory_file.h - the memfd that holds the segment. These may change errno. */
#pragma once

#include "proto/segment.h"

#include <sys/types.h>

struct memory_file {
    struct segment *segment; /* stays mapped for the life of the process */
    int descriptor;
    dev_t device;
    ino_t inode;
    bool has_rings; /* of segment_trace.h */
};

int memory_file_create(struct memory_file *file);

/* -1 if the program has closed it, even if the number is in use again. */
int memory_file_descriptor(const struct memory_file *file);

void memory_file_close(struct memory_file *file);

/* Closes it, and puts private memory in the segment's place for any call still in progress. */
void memory_file_disown(struct memory_file *file);
