/* trace_file.h - the file of one part's trace, in a results folder or beside a database. */
#pragma once

#include "proto/trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Several times what the most events take if nothing in them compresses. */
enum { TRACE_LARGEST_FRAME_BYTES = 1024 * 1024 };

struct trace_file_name {
    char text[16 + sizeof TRACE_FILE_SUFFIX];
};

static inline struct trace_file_name trace_file_name(uint64_t part)
{
    struct trace_file_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 TRACE_FILE_SUFFIX, part);
    return name;
}

/* Whether `name` begins with the name of a part's file. */
static inline bool trace_file_part(const char *name, uint64_t *part)
{
    *part = strtoull(name, NULL, 16);
    const struct trace_file_name own = trace_file_name(*part);
    return strncmp(name, own.text, strlen(own.text)) == 0;
}

static inline bool trace_file_is_named(const char *name, uint64_t *part)
{
    return trace_file_part(name, part) && strlen(name) + 1 == sizeof(struct trace_file_name);
}

/* A frame with no block, which follows the last blocks of a window. */
static inline bool trace_is_window_mark(const struct frame *frame)
{
    return frame->header.final && frame->size == FRAME_HEADER_BYTES;
}
