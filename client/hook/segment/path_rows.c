#include "client/hook/segment/path_rows.h"

#include "client/hook/segment/rows.h"

static uint16_t row_of(struct path_rows *writer, uint16_t caller, struct path_place place,
                       uint32_t most_rows)
{
    struct segment_paths *table = writer->table;
    uint16_t *link = caller ? &table->frames[caller - 1].first_callee : &writer->first_outermost;
    for (; *link; link = &table->frames[*link - 1].next_of_caller)
        if (memcmp(&table->frames[*link - 1].place, &place, sizeof place) == 0)
            return *link;
    const uint32_t used = table->used.frames;
    if (used >= most_rows || !rows_populate(&table->frames[used], sizeof *table->frames))
        return 0;
    table->frames[used] = (struct segment_frame){place, .caller = caller};
    SEGMENT_ADD(table->used.frames, 1);
    return *link = (uint16_t)(used + 1);
}

uint16_t path_rows_add(struct path_rows *writer, const struct path_place *places, size_t count,
                       uint32_t most_rows)
{
    uint16_t row = 0;
    while (count > 0 && (row = row_of(writer, row, places[--count], most_rows)))
        continue;
    return row;
}

uint16_t path_rows_add_routine(struct path_rows *writer, const struct segment_routine *routine)
{
    struct segment_paths *table = writer->table;
    const uintptr_t key = segment_routine_digest(routine) | 1;
    uint16_t *row = handle_map_find(&writer->routines, key);
    if (row)
        return *row;
    const uint32_t used = table->used.routines;
    writer->routines.limit = PATH_ROUTINES_MOST;
    if (used == PATH_ROUTINES_MOST || !rows_populate(&table->routines[used], sizeof *routine) ||
        !(row = handle_map_put(&writer->routines, key)))
        return 0;
    table->routines[used] = *routine;
    SEGMENT_ADD(table->used.routines, 1);
    return *row = (uint16_t)(used + 1);
}
