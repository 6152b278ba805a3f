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

static bool read_module(struct module_name *named, int segment_fd, uint32_t row)
{
    struct segment_module module;
    if (!copy(segment_fd, &module, sizeof module,
              offsetof(struct segment, labels.modules) + row * sizeof module))
        return false;
    char path[LIMIT_TEXT_BYTES];
    module.path[sizeof module.path - 1] = '\0';
    *named = (struct module_name){.path = strdup(text_to_utf8(module.path, path, sizeof path))};
    for (size_t i = 0; i < min_u64(module.build_id_bytes, sizeof module.build_id); i++)
        snprintf(&named->build_id[2 * i], sizeof "ff", "%02x", module.build_id[i]);
    named->digest = id_mix_text(id_mix_text(0, path), named->build_id);
    named->short_digest = id_of_module(path, named->build_id);
    return named->path;
}

static void read_modules(struct segment_names_copy *names, int segment_fd, uint32_t count)
{
    struct module_name *modules =
        count > names->module_count ? reallocarray(names->modules, count, sizeof *modules) : NULL;
    if (!modules)
        return;
    names->modules = modules;
    while (names->module_count < count &&
           read_module(&modules[names->module_count], segment_fd, names->module_count))
        names->module_count++;
}

static void read_communicators(struct segment_names_copy *names, int segment_fd, uint32_t count)
{
    struct segment_communicator *rows = count ? calloc(count, sizeof *rows) : NULL;
    if (!rows || !copy(segment_fd, rows, count * sizeof *rows,
                       offsetof(struct segment, labels.communicators))) {
        free(rows);
        return;
    }
    for (uint32_t i = 0; i < count; i++)
        rows[i].name[sizeof rows->name - 1] = '\0';
    free(names->communicators);
    names->communicators = rows;
    names->communicator_count = count;
}

void segment_names_read(struct segment_names_copy *names, int segment_fd)
{
    struct segment_labels_used used;
    if (!copy(segment_fd, &used, sizeof used, offsetof(struct segment, labels.used)))
        return;
    read_modules(names, segment_fd, (uint32_t)min_u64(used.modules, SEGMENT_MODULES));
    read_communicators(names, segment_fd,
                       (uint32_t)min_u64(used.communicators, SEGMENT_COMMUNICATORS));
}

size_t segment_names_bytes(const struct segment_names_copy *names)
{
    size_t bytes = names->communicator_count * sizeof *names->communicators;
    for (uint32_t i = 0; i < names->module_count; i++)
        bytes += sizeof *names->modules + strlen(names->modules[i].path);
    return bytes;
}

void segment_names_clear(struct segment_names_copy *names)
{
    for (uint32_t i = 0; i < names->module_count; i++)
        free(names->modules[i].path);
    free(names->modules);
    free(names->communicators);
    *names = (struct segment_names_copy){0};
}
