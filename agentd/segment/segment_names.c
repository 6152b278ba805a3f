#include "agentd/segment/segment_names.h"

#include "common/saturating.h"
#include "common/text.h"
#include "proto/ids.h"
#include "proto/limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool copy(int segment_fd, void *out, size_t size, size_t offset)
{
    return pread(segment_fd, out, size, (off_t)offset) == (ssize_t)size;
}

static bool read_module(struct module_label *label, int segment_fd, uint32_t row)
{
    struct segment_module module;
    if (!copy(segment_fd, &module, sizeof module,
              offsetof(struct segment, labels.modules) + row * sizeof module))
        return false;
    char path[LIMIT_TEXT_BYTES];
    module.path[sizeof module.path - 1] = '\0';
    *label = (struct module_label){.path = strdup(text_to_utf8(module.path, path, sizeof path))};
    for (size_t i = 0; i < min_u64(module.build_id_bytes, sizeof module.build_id); i++)
        snprintf(&label->build_id[2 * i], sizeof "ff", "%02x", module.build_id[i]);
    label->digest = id_mix_text(id_mix_text(0, path), label->build_id);
    label->short_digest = id_of_module(path, label->build_id);
    return label->path;
}

static void read_modules(struct labels *labels, int segment_fd, uint32_t count)
{
    struct module_label *modules =
        count > labels->module_count ? reallocarray(labels->modules, count, sizeof *modules) : NULL;
    if (!modules)
        return;
    labels->modules = modules;
    while (labels->module_count < count &&
           read_module(&modules[labels->module_count], segment_fd, labels->module_count))
        labels->module_count++;
}

static void read_communicators(struct labels *labels, int segment_fd, uint32_t count)
{
    struct segment_communicator *rows = count ? calloc(count, sizeof *rows) : NULL;
    if (!rows || !copy(segment_fd, rows, count * sizeof *rows,
                       offsetof(struct segment, labels.communicators))) {
        free(rows);
        return;
    }
    for (uint32_t i = 0; i < count; i++)
        rows[i].name[sizeof rows->name - 1] = '\0';
    free(labels->communicators);
    labels->communicators = rows;
    labels->communicator_count = count;
}

void labels_read(struct labels *labels, int segment_fd)
{
    struct segment_labels_used used;
    if (!copy(segment_fd, &used, sizeof used, offsetof(struct segment, labels.used)))
        return;
    read_modules(labels, segment_fd, (uint32_t)min_u64(used.modules, SEGMENT_MODULES));
    read_communicators(labels, segment_fd,
                       (uint32_t)min_u64(used.communicators, SEGMENT_COMMUNICATORS));
}

size_t labels_bytes(const struct labels *labels)
{
    size_t bytes = labels->communicator_count * sizeof *labels->communicators;
    for (uint32_t i = 0; i < labels->module_count; i++)
        bytes += sizeof *labels->modules + strlen(labels->modules[i].path);
    return bytes;
}

void labels_clear(struct labels *labels)
{
    for (uint32_t i = 0; i < labels->module_count; i++)
        free(labels->modules[i].path);
    free(labels->modules);
    free(labels->communicators);
    *labels = (struct labels){0};
}
