/* frame_list.h - the frames of a record's ranks, each once. Zeroes make an empty one.
 * Rows count from 1, as on the wire. */
#pragma once

#include "agentd/record/module_list.h"
#include "agentd/record/tables.h"

/* A rank's copy of the used parts of struct segment_paths. The routines follow the frames. */
struct paths_copy {
    struct segment_paths_used used;
    struct segment_frame frames[];
};

extern const struct detail_table paths_table;

static inline const struct segment_routine *paths_copy_routines(const struct paths_copy *copy)
{
    return (const struct segment_routine *)&copy->frames[copy->used.frames];
}

struct frame_list {
    struct key_index keys;
    struct listed_frame *rows;
    struct module_list modules;
    bool lacks_memory;
};

struct rank_paths {
    struct frame_list *list;
    const struct rank *rank;
    const struct paths_copy *copy;
    uint32_t *rows; /* in the list, of each of the rank's frames, once that is known */
};

/* The caller frees its rows, which are NULL if the rank has no paths. */
struct rank_paths frame_list_open_rank(struct frame_list *list, const struct record_draft *draft,
                                       size_t member);

/* The list's row of one of the rank's frames, or 0. */
uint32_t frame_list_add(const struct rank_paths *own, uint32_t path);

/* Makes the two tables, and clears the list. */
void frame_list_finish(struct frame_list *list, struct wire_pool *pool, Wire__Frames **frames,
                       Wire__Modules **modules);
