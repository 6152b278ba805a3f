/* segment_names.h - the modules and communicators that a rank's sites and parties refer to. */
#pragma once

#include "proto/segment.h"

#include <stddef.h>

struct module_label {
    char *path; /* UTF-8 */
    char build_id[2 * SEGMENT_BUILD_ID_BYTES + 1];
    uint64_t digest;
    uint32_t short_digest; /* id_of_module */
};

struct labels {
    struct module_label *modules;
    uint32_t module_count;
    struct segment_communicator *communicators;
    uint32_t communicator_count;
};

/* Reads the new modules and all communicators. What cannot be read stays unknown. */
void labels_read(struct labels *labels, int segment_fd);

/* By a row as the segment counts them. NULL if unknown. */
static inline const struct module_label *labels_module(const struct labels *labels, uint32_t row)
{
    return row && row <= labels->module_count ? &labels->modules[row - 1] : NULL;
}

static inline const struct segment_communicator *labels_communicator(const struct labels *labels,
                                                                     uint32_t row)
{
    return row && row <= labels->communicator_count ? &labels->communicators[row - 1] : NULL;
}

/* The memory that they take. */
size_t labels_bytes(const struct labels *labels);

void labels_clear(struct labels *labels);
