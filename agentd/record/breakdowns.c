/* breakdowns.c - a detail's counts by site, size and communicator, also those of its regions. */
#include "agentd/record/keys.h"
#include "common/saturating.h"
#include "proto/function.h"
#include "proto/limits.h"

#include <stdlib.h>

/* The rows of all three tables together, with those of regions. It leaves a key free for each
 * function's row of the rest. */
enum { MOST_ROWS = 500000 };
_Static_assert(MOST_ROWS + FUNCTION_ID_LIMIT <= LIMIT_BREAKDOWN_KEYS, "a reader takes the keys");

struct entry {
    uint32_t key;
    uint32_t member;
    uint64_t calls;
    uint64_t time_ns;
    uint64_t bytes;
};

/* One table in the making, in the order of the members. */
struct entry_list {
    struct entry *entries;
    size_t used;
    uint32_t *latest; /* by key: its last entry, counted from 1 */
};

static struct entry *entry_for(struct entry_list *list, uint32_t key, uint32_t member)
{
    if (!list->latest[key] || list->entries[list->latest[key] - 1].member != member) {
        list->entries[list->used++] = (struct entry){.key = key, .member = member};
        list->latest[key] = (uint32_t)list->used;
    }
    return &list->entries[list->latest[key] - 1];
}

static void add_to(struct entry *entry, uint64_t calls, uint64_t time_ns, uint64_t bytes)
{
    entry->calls = saturating_sum(entry->calls, calls);
    entry->time_ns = saturating_sum(entry->time_ns, time_ns);
    entry->bytes = saturating_sum(entry->bytes, bytes);
}

/* Moves calls to the size that their completion showed. A message that was posted outside the
 * window, or the region, has no call here to move. */
static void give_size(struct entry *unsized, struct entry *sized, const struct call_cell *late)
{
    const uint64_t calls = min_u64(late->calls, unsized->calls);
    const uint64_t time_ns = min_u64(late->time_ns, unsized->time_ns);
    unsized->calls -= calls;
    unsized->time_ns -= time_ns;
    add_to(sized, late->key.site.function == FUNCTION_Startall ? late->calls : calls, time_ns, 0);
}

/* `set` is 0 for all of the cells. */
static void add_member(struct entry_list *list, enum axis axis, uint32_t member,
                       const struct call_breakdown *cells, const struct cell_keys *keys,
                       uint32_t set)
{
    for (size_t i = 0; i < cells->used; i++) {
        const struct call_cell *cell = &cells->rows[i];
        if ((cell->regions & set) == set)
            add_to(entry_for(list, keys[i].rows[axis], member), cell->key.late ? 0 : cell->calls,
                   cell->key.late ? 0 : cell->time_ns, cell->bytes);
    }
    for (size_t i = 0; axis == AXIS_SIZE && i < cells->used; i++) {
        const struct call_cell *cell = &cells->rows[i];
        if ((cell->regions & set) == set && cell->key.late)
            give_size(entry_for(list, keys[i].unsized_row, member),
                      entry_for(list, keys[i].rows[axis], member), cell);
    }
}

static bool is_empty(const struct entry *entry)
{
    return !entry->calls && !entry->time_ns && !entry->bytes;
}

/* A counting sort, which keeps the order of the members. */
static Wire__Breakdown *table_of(struct wire_pool *pool, const struct entry_list *list,
                                 size_t key_count)
{
    uint32_t *next = calloc(key_count + 1, sizeof *next);
    if (!next)
        return NULL;
    for (size_t i = 0; i < list->used; i++)
        next[list->entries[i].key + 1] += !is_empty(&list->entries[i]);
    for (size_t key = 0; key < key_count; key++)
        next[key + 1] += next[key];
    Wire__Breakdown *table = wire_pool_table(pool, &wire__breakdown__descriptor, next[key_count]);
    for (size_t i = 0; table && i < list->used; i++) {
        const struct entry *entry = &list->entries[i];
        if (is_empty(entry))
            continue;
        const size_t row = next[entry->key]++;
        table->key[row] = entry->key;
        table->member[row] = entry->member;
        table->calls[row] = entry->calls;
        table->time_ns[row] = entry->time_ns;
        table->bytes[row] = entry->bytes;
    }
    free(next);
    return table;
}

struct work {
    const struct record_source *source;
    struct cell_keys *keys;
    struct entry *entries;
    size_t key_counts[AXES];
};

/* Of one region, or with NULL of the whole run. */
static Wire__Breakdown *break_down(struct wire_pool *pool, const struct work *work, enum axis axis,
                                   const Wire__Region *region)
{
    struct entry_list list = {work->entries, 0,
                              calloc(work->key_counts[axis] + 1, sizeof(uint32_t))};
    if (!list.latest)
        return NULL;
    const struct cell_keys *keys = work->keys;
    for (uint32_t member = 0; member < work->source->rank_count; member++) {
        const struct rank *rank = work->source->ranks[member];
        const struct region *own =
            region ? regions_find(&rank->calls.regions, region->number) : NULL;
        if (own || !region)
            add_member(&list, axis, member, &rank->calls.cells, keys,
                       own ? UINT32_C(1) << (own - rank->calls.regions.rows) : 0);
        keys += rank->calls.cells.used;
    }
    free(list.latest);
    return table_of(pool, &list, work->key_counts[axis]);
}

/* Of one region, or with NULL of the whole run. */
static int fill(struct record_draft *draft, const struct work *work, Wire__Region *region)
{
    struct wire_pool *pool = &draft->pool;
    Wire__Breakdowns *tables = wire_pool_message(pool, &wire__breakdowns__descriptor);
    if (!tables)
        return -1;
    tables->by_site = break_down(pool, work, AXIS_SITE, region);
    tables->by_size = break_down(pool, work, AXIS_SIZE, region);
    tables->by_communicator = break_down(pool, work, AXIS_COMMUNICATOR, region);
    *(region ? &region->breakdowns : &draft->detail->breakdowns) = tables;
    return tables->by_site && tables->by_size && tables->by_communicator ? 0 : -1;
}

static int fill_all(struct record_draft *draft, struct work *work)
{
    const size_t ranks = work->source->rank_count;
    const size_t most_rows =
        min_u64(min_u64(record_most_rows(&work->source->cut), MOST_ROWS) * ranks, MOST_ROWS);
    const size_t wanted_rows = record_keys_fill(draft, work->keys, most_rows);
    if (wanted_rows > MOST_ROWS)
        draft->notice = "A node had too many call sites, sizes and communicators, so the "
                        "costliest are kept and the rest count as other.";
    draft->longest_rows = max_u64(
        draft->longest_rows, (min_u64(wanted_rows, most_rows) + ranks - 1) / max_u64(ranks, 1));
    if (draft->pool.lacks_memory)
        return -1;
    const Wire__Detail *detail = draft->detail;
    work->key_counts[AXIS_SITE] = detail->sites->n_function;
    work->key_counts[AXIS_SIZE] = detail->sizes->n_function;
    work->key_counts[AXIS_COMMUNICATOR] = detail->communicators->n_id;
    for (size_t i = 0; i < detail->n_regions; i++)
        if (fill(draft, work, detail->regions[i]) != 0)
            return -1;
    return fill(draft, work, NULL);
}

static void fill_breakdowns(struct record_draft *draft)
{
    const struct record_source *source = draft->source;
    size_t cells = 0;
    for (size_t member = 0; member < source->rank_count; member++) {
        cells += source->ranks[member]->calls.cells.used;
        if (source->ranks[member]->calls.cells.lacks_keys)
            draft->notice = "Some ranks had no room for all their call sites, sizes and "
                            "communicators, and count the rest as other.";
    }
    struct work work = {.source = source,
                        .keys = reallocarray(NULL, cells + 1, sizeof *work.keys),
                        .entries = reallocarray(NULL, 2 * cells + 1, sizeof *work.entries)};
    if (!work.keys || !work.entries || fill_all(draft, &work) != 0)
        draft->pool.lacks_memory = true;
    free(work.keys);
    free(work.entries);
}

const struct detail_table breakdowns_table = {.fill = fill_breakdowns};
