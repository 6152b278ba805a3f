/* paths.c - a detail's call paths: the frames that its instants and stacks lead to. */
#include "agentd/record/frame_list.h"
#include "agentd/record/instants.h"
#include "agentd/segment/read.h"
#include "common/bisect.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <string.h>

/* Besides these, a rank has one row for the rest of its stacks. */
enum { RANK_STACKS = 1024, RECORD_STACKS = 32 * 1024 };

static void make_sound(struct paths_copy *copy)
{
    for (uint32_t i = 0; i < copy->used.frames; i++) {
        struct segment_frame *frame = &copy->frames[i];
        if (frame->caller > i)
            *frame = (struct segment_frame){0};
    }
    struct segment_routine *routines = (struct segment_routine *)paths_copy_routines(copy);
    for (uint32_t i = 0; i < copy->used.routines; i++)
        routines[i].file[PATH_FILE_BYTES - 1] = routines[i].name[PATH_NAME_BYTES - 1] = '\0';
}

/* After the instants and the standstill, so that it has all that they refer to. The names of their
 * modules come last. */
static struct table_copy read_paths(struct rank *rank)
{
    struct segment_paths_used used;
    if (!SEGMENT_READ(rank->segment_fd, paths.used, &used, 1) || used.frames + used.routines == 0)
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

static size_t count_stacks(const struct paths_copy *copy, uint32_t least_samples)
{
    size_t count = 0;
    for (size_t i = 0; copy && i < copy->used.frames; i++)
        count += copy->frames[i].samples >= least_samples;
    return count;
}

/* Those with the most samples have rows of their own. */
static void add_stacks(Wire__Stacks *table, const struct rank_paths *own, uint32_t member,
                       size_t most)
{
    const struct paths_copy *copy = own->copy;
    const size_t least = BISECT(n, 1, UINT32_MAX, count_stacks(copy, (uint32_t)n) > most);
    size_t row = table->n_member;
    uint64_t rest = 0;
    for (uint32_t i = 0; i < copy->used.frames; i++) {
        const uint32_t samples = copy->frames[i].samples;
        const uint32_t path =
            samples >= least && least < UINT32_MAX ? frame_list_add(own, i + 1) : 0;
        rest += path ? 0 : samples;
        table->member[row] = member;
        table->path[row] = path;
        table->samples[row] = samples;
        row += path != 0;
    }
    table->member[row] = member;
    table->path[row] = 0;
    table->samples[row] = rest;
    table->n_member = row + (rest > 0);
}

/* With room for `most` rows of each rank, and none in use. NULL if no rank has stacks. */
static Wire__Stacks *stacks_table(struct record_draft *draft, size_t *most)
{
    size_t ranks = 0;
    for (size_t member = 0; member < draft->source->rank_count; member++) {
        const size_t count = count_stacks(tables_copy_of(draft, member), 1);
        ranks += count > 0;
        draft->longest_rows = max_u64(draft->longest_rows, min_u64(count, RANK_STACKS));
    }
    if (ranks == 0)
        return NULL;
    *most =
        min_u64(min_u64(RANK_STACKS, RECORD_STACKS / ranks), record_most_rows(&draft->source->cut));
    Wire__Stacks *table =
        wire_pool_table(&draft->pool, &wire__stacks__descriptor, ranks * (*most + 1) + 1);
    if (table)
        table->n_member = 0;
    return table;
}

static void list_paths(Wire__Paths *paths, struct frame_list *list, struct record_draft *draft)
{
    size_t most_stacks = 0;
    paths->stacks = stacks_table(draft, &most_stacks);
    uint32_t *of_instant = paths->of_instant;
    for (uint32_t member = 0; member < draft->source->rank_count; member++) {
        size_t count;
        const struct segment_instant *instants = instants_of(draft, member, &count);
        const struct rank_paths own = frame_list_open_rank(list, draft, member);
        for (size_t i = 0; own.rows && i < count; i++)
            of_instant[i] = frame_list_add(&own, instants[i].path);
        if (own.rows && paths->stacks && count_stacks(own.copy, 1) > 0)
            add_stacks(paths->stacks, &own, member, most_stacks);
        free(own.rows);
        of_instant += count;
    }
    if (paths->stacks) {
        wire_table_set_rows(&paths->stacks->base, paths->stacks->n_member);
        paths->stack_period_ns = STACKS_PERIOD_NS;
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
    paths->of_instant = of_instants;
    paths->n_of_instant = instants;
    struct frame_list list = {0};
    list_paths(paths, &list, draft);
    if (list.keys.count > 0)
        draft->detail->breakdowns->paths = paths;
    frame_list_finish(&list, pool, &paths->frames, &paths->modules);
}

const struct detail_table paths_table = {.read = read_paths, .fill = fill_paths};
