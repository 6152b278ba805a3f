#include "agentd/record/keys.h"

#include "agentd/record/module_list.h"
#include "common/saturating.h"
#include "proto/function.h"
#include "proto/limits.h"

#include <stdlib.h>

#define NO_MODULE ((uint32_t)MODULE_LIST_NONE)

/* What a site, a size or a communicator has cost on the node, and the rows that it wants. */
struct key {
    struct row_cost cost;
    uint32_t rows;
    uint32_t member;  /* the last that had it, counted from 1 */
    uint32_t regions; /* in which that one had it */
    bool is_cut;
};

struct key_costs {
    size_t first[AXES];
    struct key keys[];
};

static void add_cell(struct key *key, const struct call_cell *cell, uint32_t member, bool is_repeat)
{
    if (key->member != member + 1) {
        key->member = member + 1;
        key->regions = 0;
        key->rows++;
    }
    if (cell->regions & ~key->regions)
        key->rows += (uint32_t)__builtin_popcount(cell->regions & ~key->regions);
    key->regions |= cell->regions;
    key->cost.time_ns = saturating_sum(key->cost.time_ns, is_repeat ? 0 : cell->time_ns);
    key->cost.bytes = saturating_sum(key->cost.bytes, cell->bytes);
    key->cost.calls = saturating_sum(key->cost.calls, is_repeat ? 0 : cell->calls);
}

static int costliest_first(const void *left, const void *right)
{
    const struct key *a = *(struct key *const *)left, *b = *(struct key *const *)right;
    const int order = row_cost_order(a->cost, b->cost);
    return order ? order : (a > b) - (a < b);
}

static int cut_cheapest(struct key *keys, size_t count, size_t most_rows)
{
    struct key **by_cost = (struct key **)calloc(count, sizeof(struct key *));
    if (!by_cost)
        return -1;
    for (size_t i = 0; i < count; i++)
        by_cost[i] = &keys[i];
    qsort((void *)by_cost, count, sizeof(struct key *), costliest_first);
    for (size_t i = 0, rows = 0; i < count; i++) {
        rows += by_cost[i]->rows;
        by_cost[i]->is_cut = rows > most_rows;
    }
    free((void *)by_cost);
    return 0;
}

/* Keeps the costliest keys that have `most_rows` between them, and gives the rows of all keys. */
static struct key_costs *key_costs_create(const struct record_source *source,
                                          const struct cell_keys *keys,
                                          const size_t key_counts[AXES], size_t most_rows,
                                          size_t *all_rows)
{
    const size_t count =
        key_counts[AXIS_SITE] + key_counts[AXIS_SIZE] + key_counts[AXIS_COMMUNICATOR];
    struct key_costs *costs = calloc(1, sizeof *costs + count * sizeof(struct key));
    if (!costs)
        return NULL;
    for (enum axis axis = 1; axis < AXES; axis++)
        costs->first[axis] = costs->first[axis - 1] + key_counts[axis - 1];
    for (uint32_t member = 0; member < source->rank_count; member++) {
        const struct call_breakdown *cells = &source->ranks[member]->calls.cells;
        for (size_t i = 0; i < cells->used; i++, keys++)
            for (enum axis axis = 0; axis < AXES; axis++)
                add_cell(&costs->keys[costs->first[axis] + keys->rows[axis]], &cells->rows[i],
                         member, cells->rows[i].key.late && axis != AXIS_SIZE);
    }
    *all_rows = 0;
    for (size_t i = 0; i < count; i++)
        *all_rows += costs->keys[i].rows;
    if (*all_rows <= most_rows || cut_cheapest(costs->keys, count, most_rows) == 0)
        return costs;
    free(costs);
    return NULL;
}

struct key_numbers {
    struct module_list modules;
    struct key_index axes[AXES];
    bool rest_by_class;
    bool lacks_memory;
};

/* For the calls of a function that have no site, or no size. */
static uint16_t rest_of(const struct key_numbers *numbers, uint16_t function)
{
    return numbers->rest_by_class ? (uint16_t)(FUNCTION_REST_OF_CLASS + function_class(function))
                                  : function;
}

static uint32_t number(struct key_numbers *numbers, struct key_index *key_index, uint64_t first,
                       uint64_t second)
{
    const uint32_t row = key_index_of(key_index, first, second);
    numbers->lacks_memory |= row == KEY_INDEX_FAILED;
    return row;
}

static uint32_t size_row(struct key_numbers *numbers, uint16_t function, uint8_t size)
{
    if (size && size <= LIMIT_SIZE_CLASS)
        return number(numbers, &numbers->axes[AXIS_SIZE], function, size - 1U);
    return number(numbers, &numbers->axes[AXIS_SIZE], rest_of(numbers, function), LIMIT_SIZE_CLASS);
}

/* NULL for a module that is only in call paths. */
static const struct module_name *module_with_site(const struct segment_names_copy *names,
                                                  uint32_t row)
{
    return names->modules[row - 1].lacks_site ? NULL : &names->modules[row - 1];
}

/* Called twice. On the second pass `costs` says which keys of the first pass are kept. */
static void number_cells(struct key_numbers *numbers, const struct rank *rank,
                         struct cell_keys *keys, const struct key_costs *costs)
{
    const struct segment_names_copy *names = &rank->names;
    uint32_t modules[1 + SEGMENT_MODULES] = {NO_MODULE};
    for (uint32_t i = 1; i <= names->module_count; i++)
        modules[i] = (uint32_t)module_list_row(&numbers->modules, module_with_site(names, i));
    for (size_t i = 0; i < rank->calls.cells.used; i++) {
        bool kept[AXES];
        for (enum axis axis = 0; axis < AXES; axis++)
            kept[axis] = !costs || !costs->keys[costs->first[axis] + keys[i].rows[axis]].is_cut;
        const struct segment_call_key *key = &rank->calls.cells.rows[i].key;
        const uint16_t function = key->site.function;
        const uint32_t module = kept[AXIS_SITE] && key->site.module <= names->module_count
                                    ? modules[key->site.module]
                                    : NO_MODULE;
        const struct segment_communicator *named =
            kept[AXIS_COMMUNICATOR] ? segment_names_communicator(names, key->communicator) : NULL;
        keys[i].rows[AXIS_SITE] = number(
            numbers, &numbers->axes[AXIS_SITE],
            (uint64_t)module << 32 | (module == NO_MODULE ? rest_of(numbers, function) : function),
            module == NO_MODULE ? 0 : key->site.offset);
        keys[i].rows[AXIS_SIZE] = size_row(numbers, function, kept[AXIS_SIZE] ? key->size : 0);
        keys[i].rows[AXIS_COMMUNICATOR] =
            number(numbers, &numbers->axes[AXIS_COMMUNICATOR], named ? named->id : 0, 0);
        keys[i].unsized_row = key->late ? size_row(numbers, function, 0) : 0;
    }
}

static void clear_axes(struct key_numbers *numbers)
{
    for (enum axis axis = 0; axis < AXES; axis++)
        key_index_clear(&numbers->axes[axis]);
}

static int number_all(struct key_numbers *numbers, const struct record_source *source,
                      struct cell_keys *keys, const struct key_costs *costs)
{
    clear_axes(numbers);
    for (size_t member = 0; member < source->rank_count; member++) {
        number_cells(numbers, source->ranks[member], keys, costs);
        keys += source->ranks[member]->calls.cells.used;
    }
    return numbers->lacks_memory ? -1 : 0;
}

static int number_costliest(struct key_numbers *numbers, const struct record_source *source,
                            struct cell_keys *keys, size_t most_rows, size_t *wanted_rows)
{
    if (number_all(numbers, source, keys, NULL) != 0)
        return -1;
    size_t key_counts[AXES];
    for (enum axis axis = 0; axis < AXES; axis++)
        key_counts[axis] = numbers->axes[axis].count;
    struct key_costs *costs = key_costs_create(source, keys, key_counts, most_rows, wanted_rows);
    if (!costs)
        return -1;
    const int result = *wanted_rows > most_rows ? number_all(numbers, source, keys, costs) : 0;
    free(costs);
    return result;
}

/* One with no cell is listed too, since a call in progress or a trace may name it. */
static void list_modules(struct module_list *list, const struct rank *rank)
{
    uint64_t time_ns[1 + SEGMENT_MODULES] = {0};
    for (size_t i = 0; i < rank->calls.cells.used; i++) {
        const struct call_cell *cell = &rank->calls.cells.rows[i];
        const uint16_t module = cell->key.site.module;
        if (module <= SEGMENT_MODULES && !cell->key.late)
            time_ns[module] = saturating_sum(time_ns[module], cell->time_ns);
    }
    for (uint32_t i = 1; i <= rank->names.module_count; i++)
        if (module_with_site(&rank->names, i))
            module_list_add(list, segment_names_module(&rank->names, i), time_ns[i]);
}

static void fill_sites(struct record_draft *draft, const struct key_index *keys)
{
    Wire__Sites *sites = draft->detail->sites =
        wire_pool_table(&draft->pool, &wire__sites__descriptor, keys->count);
    for (size_t i = 0; sites && i < keys->count; i++) {
        sites->function[i] = (uint32_t)keys->keys[i].first;
        sites->module[i] = (int32_t)(keys->keys[i].first >> 32);
        sites->offset[i] = keys->keys[i].second;
    }
}

static void fill_sizes(struct record_draft *draft, const struct key_index *keys)
{
    Wire__Sizes *sizes = draft->detail->sizes =
        wire_pool_table(&draft->pool, &wire__sizes__descriptor, keys->count);
    for (size_t i = 0; sizes && i < keys->count; i++) {
        sizes->function[i] = (uint32_t)keys->keys[i].first;
        sizes->size_class[i] = (uint32_t)keys->keys[i].second;
    }
}

/* A communicator's name is local to a rank. That of the lowest rank that gave one is taken. */
static void fill_communicators(struct record_draft *draft, const struct cell_keys *keys,
                               const struct key_index *ids)
{
    Wire__Communicators *table = draft->detail->communicators =
        wire_pool_table(&draft->pool, &wire__communicators__descriptor, ids->count);
    for (size_t member = 0; table && member < draft->source->rank_count; member++) {
        const struct rank *rank = draft->source->ranks[member];
        for (size_t i = 0; i < rank->calls.cells.used; i++, keys++) {
            const uint32_t row = keys->rows[AXIS_COMMUNICATOR];
            const struct segment_communicator *named = segment_names_communicator(
                &rank->names, rank->calls.cells.rows[i].key.communicator);
            if (!named || !ids->keys[row].first ||
                (table->name[row] && (*table->name[row] || !*named->name)))
                continue;
            table->name[row] = wire_pool_text(&draft->pool, named->name);
            table->id[row] = named->id;
            table->size[row] = named->size;
        }
    }
    for (uint32_t row = 0; table && row < ids->count; row++)
        if (!table->name[row])
            table->name[row] = "";
}

size_t record_keys_fill(struct record_draft *draft, struct cell_keys *keys, size_t most_rows)
{
    struct key_numbers numbers = {.rest_by_class =
                                      draft->source->cut.extent == RECORD_REST_BY_CLASS};
    size_t wanted_rows = 0;
    for (size_t member = 0; member < draft->source->rank_count; member++)
        list_modules(&numbers.modules, draft->source->ranks[member]);
    draft->detail->modules = module_list_table(&numbers.modules, &draft->pool);
    if (draft->detail->modules &&
        number_costliest(&numbers, draft->source, keys, most_rows, &wanted_rows) == 0) {
        fill_sites(draft, &numbers.axes[AXIS_SITE]);
        fill_sizes(draft, &numbers.axes[AXIS_SIZE]);
        fill_communicators(draft, keys, &numbers.axes[AXIS_COMMUNICATOR]);
    } else {
        draft->pool.lacks_memory = true;
    }
    module_list_clear(&numbers.modules);
    clear_axes(&numbers);
    return wanted_rows;
}
