/* read.h - copies parts of a segment, which the agent never maps. False if the copy is short. */
#pragma once

#include "proto/segment.h"

#include <stddef.h>
#include <unistd.h>

static inline bool segment_read(int segment_fd, size_t offset, void *out, size_t size)
{
    return pread(segment_fd, out, size, (off_t)offset) == (ssize_t)size;
}

/* Fills `count` of what `out` points at, starting at a member of struct segment. */
#define SEGMENT_READ(segment_fd, member, out, count) \
    segment_read(segment_fd, offsetof(struct segment, member), out, (count) * sizeof *(out))
