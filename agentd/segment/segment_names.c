#include "agentd/segment/segment_names.h"

#include "agentd/segment/read.h"
#include "common/array.h"
#include "common/saturating.h"
#include "common/text.h"
#include "proto/ids.h"
#include "proto/limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct module_name module_name_of(const char *path, const uint8_t *build_id, size_t build_id_bytes,
                                  bool knows_build_id)
{
    char utf8[LIMIT_TEXT_BYTES];
    struct module_name module = {.path = strdup(text_to_utf8(path, utf8, sizeof utf8)),
                                 .build_id = {knows_build_id ? '\0' : '?'}};
    for (size_t i = 0; i < min_u64(build_id_bytes, SEGMENT_BUILD_ID_BYTES); i++)
        snprintf(&module.build_id[2 * i], sizeof "ff", "%02x", build_id[i]);
    module.digest = hash_mix_text(hash_mix_text(0, utf8), module.build_id);
    module.short_digest = id_of_module(utf8, module.build_id);
    return module;
}

static void read_modules(struct segment_names_copy *names, int segment_fd, uint32_t count)
{
    for (uint32_t row = names->module_count; row < count; row = ++names->module_count) {
        struct segment_module module;
        if (!ARRAY_RESERVE(names->modules, row, 1) ||
            !SEGMENT_READ(segment_fd, labels.modules[row], &module, 1))
            return;
        module.path[sizeof module.path - 1] = '\0';
        names->modules[row] =
            module_name_of(module.path, module.build_id, module.build_id_bytes, true);
        if (!names->modules[row].path)
            return;
    }
}

static void read_communicators(struct segment_names_copy *names, int segment_fd, uint32_t count)
{
    struct segment_communicator *rows = count ? calloc(count, sizeof *rows) : NULL;
    if (!rows || !SEGMENT_READ(segment_fd, labels.communicators, rows, count)) {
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
    if (!SEGMENT_READ(segment_fd, labels.used, &used, 1))
        return;
    read_modules(names, segment_fd, (uint32_t)min_u64(used.modules, SEGMENT_MODULES));
    uint8_t lacks_site[SEGMENT_MODULES] = {0};
    if (SEGMENT_READ(segment_fd, labels.lacks_site[0], lacks_site, SEGMENT_MODULES))
        for (uint32_t i = 0; i < names->module_count; i++)
            names->modules[i].lacks_site = lacks_site[i];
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
