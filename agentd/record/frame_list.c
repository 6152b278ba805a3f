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

uint32_t frame_list_add(struct frame_list *list, const struct rank *rank,
                        const struct paths_copy *copy, uint32_t caller, struct path_place place)
{
    struct listed_frame frame = {.caller = caller};
    if (!place.routine)
        frame.module = segment_names_module(&rank->names, place.module);
    else if (copy && place.routine <= copy->used.routines)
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
