/* paths.c - a detail's call paths: the frames that its instants lead to, once for all its ranks. */
#include "agentd/record/instants.h"
#include "agentd/record/module_list.h"
#include "agentd/segment/read.h"
#include "common/array.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <string.h>

/* The used parts of struct segment_paths. The routines follow the frames. */
struct paths_copy {
    struct segment_paths_used used;
    struct segment_frame frames[];
};

static const struct segment_routine *routines_of(const struct paths_copy *copy)
{
    return (const struct segment_routine *)&copy->frames[copy->used.frames];
}

static void make_sound(struct paths_copy *copy)
{
    for (uint32_t i = 0; i < copy->used.frames; i++) {
        struct segment_frame *frame = &copy->frames[i];
        if (frame->caller > i || frame->place.routine > copy->used.routines)
            *frame = (struct segment_frame){0};
    }
    struct segment_routine *routines = (struct segment_routine *)routines_of(copy);
    for (uint32_t i = 0; i < copy->used.routines; i++)
        routines[i].file[PATH_FILE_BYTES - 1] = routines[i].name[PATH_NAME_BYTES - 1] = '\0';
}

/* After the instants, so that it has all their frames. The names of their modules come last. */
static struct table_copy read_paths(struct rank *rank)
{
    struct segment_paths_used used;
    if (!SEGMENT_READ(rank->segment_fd, paths.used, &used, 1) || used.frames == 0)
        return (struct table_copy){0};
    used = (struct segment_paths_used){(uint32_t)min_u64(used.frames, PATH_FRAMES_MOST),
                                       (uint32_t)min_u64(used.routines, PATH_ROUTINES_MOST)};
    const size_t frame_bytes = used.frames * sizeof(struct segment_frame);
    const size_t routine_bytes = used.routines * sizeof(struct segment_routine);
    const size_t bytes = sizeof(struct paths_copy) + frame_bytes + routine_bytes;
    struct paths_copy *copy = malloc(bytes);
    if (!copy ||
        !segment_read(rank->segment_fd, offsetof(struct segment, paths.frames), copy->frames,
                      frame_bytes) ||
        !segment_read(rank->segment_fd, offsetof(struct segment, paths.routines),
                      &copy->frames[used.frames], routine_bytes)) {
        free(copy);
        return (struct table_copy){0};
    }
    copy->used = used;
    make_sound(copy);
    segment_names_read(&rank->names, rank->segment_fd);
    return (struct table_copy){copy, bytes};
}

struct shared_frame {
    uint32_t caller;
    uint32_t offset;
    const struct module_name *module;
    const struct segment_routine *routine;
};

/* Rows count from 1, as on the wire. */
struct shared_frames {
    struct key_index keys;
    struct shared_frame *rows;
    struct module_list modules;
    bool lacks_memory;
};

/* 0 if there is no room. */
static uint32_t share_frame(struct shared_frames *shared, struct shared_frame frame)
{
    const uint32_t count = shared->keys.count;
    const uint64_t digest =
        frame.routine  ? hash_mix_text(hash_mix_text(0, frame.routine->file), frame.routine->name)
        : frame.module ? frame.module->digest
                       : 0;
    if (count == LIMIT_BREAKDOWN_KEYS)
        return 0;
    const uint32_t row =
        ARRAY_RESERVE(shared->rows, count, 1)
            ? key_index_of(&shared->keys, digest, (uint64_t)frame.caller << 32 | frame.offset)
            : KEY_INDEX_FAILED;
    shared->lacks_memory |= row == KEY_INDEX_FAILED;
    if (row == count)
        shared->rows[row] = frame;
    if (row == count && frame.module)
        module_list_add(&shared->modules, frame.module, 1);
    return row == KEY_INDEX_FAILED ? 0 : row + 1;
}

/* `rows` has the shared row of each of the rank's frames, once that is known. */
static uint32_t share_path(struct shared_frames *shared, const struct rank *rank,
                           const struct paths_copy *copy, uint32_t *rows, uint32_t path)
{
    uint32_t unshared[PATH_DEPTH_MOST], depth = 0;
    for (; path && !rows[path]; path = copy->frames[path - 1].caller) {
        if (depth == PATH_DEPTH_MOST)
            return 0;
        unshared[depth++] = path;
    }
    uint32_t row = rows[path];
    while (depth > 0) {
        const struct path_place place = copy->frames[unshared[--depth] - 1].place;
        struct shared_frame frame = {.caller = row};
        if (place.routine)
            frame.routine = &routines_of(copy)[place.routine - 1];
        else
            frame.module = segment_names_module(&rank->names, place.module);
        frame.offset = frame.routine || frame.module ? place.offset : 0;
        if (!(row = rows[unshared[depth]] = share_frame(shared, frame)))
            return 0;
    }
    return row;
}

static void share_paths(struct shared_frames *shared, const struct record_draft *draft,
                        uint32_t *paths)
{
    for (size_t member = 0; member < draft->source->rank_count; member++) {
        size_t count;
        const struct segment_instant *instants = instants_of(draft, member, &count);
        const struct paths_copy *copy = tables_copy_of(draft, member);
        uint32_t *rows = copy ? calloc(copy->used.frames + 1, sizeof *rows) : NULL;
        shared->lacks_memory |= copy && !rows;
        for (size_t i = 0; rows && i < count; i++)
            if (instants[i].path <= copy->used.frames)
                paths[i] =
                    share_path(shared, draft->source->ranks[member], copy, rows, instants[i].path);
        free(rows);
        paths += count;
    }
}

static void fill_frames(Wire__Paths *paths, struct shared_frames *shared, struct wire_pool *pool)
{
    paths->modules = module_list_table(&shared->modules, pool);
    Wire__Frames *table = paths->frames =
        wire_pool_table(pool, &wire__frames__descriptor, shared->keys.count);
    for (size_t i = 0; !pool->lacks_memory && i < shared->keys.count; i++) {
        const struct shared_frame *frame = &shared->rows[i];
        table->caller[i] = frame->caller;
        table->module[i] = module_list_row(&shared->modules, frame->module);
        table->offset[i] = frame->offset;
        table->file[i] = frame->routine ? wire_pool_text(pool, frame->routine->file) : "";
        table->function[i] = frame->routine ? wire_pool_text(pool, frame->routine->name) : "";
    }
}

static void fill_paths(struct record_draft *draft)
{
    struct wire_pool *pool = &draft->pool;
    const size_t instants = draft->detail->instants->n_member;
    Wire__Paths *paths = wire_pool_message(pool, &wire__paths__descriptor);
    uint32_t *of_instants = wire_pool_allocate(pool, instants * sizeof *of_instants);
    if (pool->lacks_memory)
        return;
    struct shared_frames shared = {0};
    share_paths(&shared, draft, of_instants);
    pool->lacks_memory |= shared.lacks_memory;
    if (shared.keys.count > 0) {
        paths->of_instant = of_instants;
        paths->n_of_instant = instants;
        fill_frames(paths, &shared, pool);
        draft->detail->breakdowns->paths = paths;
    }
    key_index_clear(&shared.keys);
    module_list_clear(&shared.modules);
    free(shared.rows);
}

const struct detail_table paths_table = {.read = read_paths, .fill = fill_paths};
