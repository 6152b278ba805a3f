#include "agentd/record/frame_list.h"

#include "common/array.h"
#include "proto/limits.h"

#include <stdlib.h>

struct listed_frame {
    uint32_t caller;
    uint32_t offset;
    const struct module_name *module;
    const struct segment_routine *routine;
};

/* 0 if there is no room. */
static uint32_t add_frame(struct frame_list *list, const struct rank *rank,
                          const struct paths_copy *copy, uint32_t caller, struct path_place place)
{
    struct listed_frame frame = {.caller = caller};
    if (!place.routine)
        frame.module = segment_names_module(&rank->names, place.module);
    else if (place.routine <= copy->used.routines)
        frame.routine = &paths_copy_routines(copy)[place.routine - 1];
    frame.offset = frame.routine || frame.module ? place.offset : 0;
    const uint64_t digest = frame.routine  ? segment_routine_digest(frame.routine)
                            : frame.module ? frame.module->digest
                                           : 0;
    const uint32_t count = list->keys.count;
    if (count == LIMIT_BREAKDOWN_KEYS)
        return 0;
    const uint32_t row =
        ARRAY_RESERVE(list->rows, count, 1)
            ? key_index_of(&list->keys, digest, (uint64_t)caller << 32 | frame.offset)
            : KEY_INDEX_FAILED;
    list->lacks_memory |= row == KEY_INDEX_FAILED;
    if (row == count)
        list->rows[row] = frame;
    if (row == count && frame.module)
        module_list_add(&list->modules, frame.module, 1);
    return row == KEY_INDEX_FAILED ? 0 : row + 1;
}

struct rank_paths frame_list_open_rank(struct frame_list *list, const struct record_draft *draft,
                                       size_t member)
{
    const struct paths_copy *copy = tables_copy_for(&paths_table, draft, member);
    uint32_t *rows = copy ? calloc(copy->used.frames + 1, sizeof *rows) : NULL;
    list->lacks_memory |= copy && !rows;
    return (struct rank_paths){list, draft->source->ranks[member], copy, rows};
}

uint32_t frame_list_add(const struct rank_paths *own, uint32_t path)
{
    uint32_t unlisted[PATH_DEPTH_MOST], depth = 0;
    if (!own->rows || path > own->copy->used.frames)
        return 0;
    for (; path && !own->rows[path]; path = own->copy->frames[path - 1].caller) {
        if (depth == PATH_DEPTH_MOST)
            return 0;
        unlisted[depth++] = path;
    }
    uint32_t row = own->rows[path];
    while (depth > 0) {
        path = unlisted[--depth];
        if (!(row = own->rows[path] = add_frame(own->list, own->rank, own->copy, row,
                                                own->copy->frames[path - 1].place)))
            return 0;
    }
    return row;
}

void frame_list_finish(struct frame_list *list, struct wire_pool *pool, Wire__Frames **frames,
                       Wire__Modules **modules)
{
    pool->lacks_memory |= list->lacks_memory;
    *modules = module_list_table(&list->modules, pool);
    Wire__Frames *table = *frames =
        wire_pool_table(pool, &wire__frames__descriptor, list->keys.count);
    for (size_t i = 0; !pool->lacks_memory && i < list->keys.count; i++) {
        const struct listed_frame *frame = &list->rows[i];
        table->caller[i] = frame->caller;
        table->module[i] = module_list_row(&list->modules, frame->module);
        table->offset[i] = frame->offset;
        table->file[i] = frame->routine ? wire_pool_text(pool, frame->routine->file) : "";
        table->function[i] = frame->routine ? wire_pool_text(pool, frame->routine->name) : "";
    }
    key_index_clear(&list->keys);
    module_list_clear(&list->modules);
    free(list->rows);
    *list = (struct frame_list){0};
}
