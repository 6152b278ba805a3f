/* segment_names.h - the modules and communicators that a rank's sites and parties refer to. */
#pragma once

#include "proto/segment.h"

#include <stddef.h>

struct module_name {
    char *path; /* UTF-8 */
    char build_id[2 * SEGMENT_BUILD_ID_BYTES + 1];
    uint64_t digest;
    uint32_t short_digest; /* id_of_module */
    bool lacks_site;       /* it is only in call paths */
};

/* The caller frees its path, which is NULL when out of memory. */
struct module_name module_name_of(const char *path, const uint8_t *build_id, size_t build_id_bytes,
                                  bool knows_build_id);

struct segment_names_copy {
    struct module_name *modules;
    uint32_t module_count;
    struct segment_communicator *communicators;
    uint32_t communicator_count;
};

/* Reads the new modules and all communicators. What cannot be read stays unknown. */
void segment_names_read(struct segment_names_copy *names, int segment_fd);

/* By a row as the segment counts them. NULL if unknown. */
static inline const struct module_name *segment_names_module(const struct segment_names_copy *names,
                                                             uint32_t row)
{
    return row && row <= names->module_count ? &names->modules[row - 1] : NULL;
}

static inline const struct segment_communicator *
segment_names_communicator(const struct segment_names_copy *names, uint32_t row)
{
    return row && row <= names->communicator_count ? &names->communicators[row - 1] : NULL;
}

/* The memory that the names take. */
size_t segment_names_bytes(const struct segment_names_copy *names);

void segment_names_clear(struct segment_names_copy *names);
