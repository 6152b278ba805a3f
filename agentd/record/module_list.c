#include "agentd/record/module_list.h"

#include "common/array.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <stdlib.h>

struct listed_module {
    const struct module_name *name;
    uint64_t cost;
};

void module_list_add(struct module_list *list, const struct module_name *name, uint64_t cost)
{
    const uint32_t count = list->digests.count;
    const uint32_t row = ARRAY_RESERVE(list->modules, count, 1)
                             ? key_index_of(&list->digests, name->digest, 0)
                             : KEY_INDEX_FAILED;
    if (row == KEY_INDEX_FAILED)
        list->lacks_memory = true;
    else
        list->modules[row] = (struct listed_module){
            name, saturating_sum(row < count ? list->modules[row].cost : 0, cost)};
}

static int costliest_first(const void *left, const void *right)
{
    const struct listed_module *a = left, *b = right;
    if (a->cost != b->cost)
        return a->cost < b->cost ? 1 : -1;
    return (a->name->digest > b->name->digest) - (a->name->digest < b->name->digest);
}

static void keep_costliest(struct module_list *list)
{
    qsort(list->modules, list->digests.count, sizeof *list->modules, costliest_first);
    key_index_clear(&list->digests);
    for (uint32_t i = 0; i < LIMIT_MODULES; i++)
        list->lacks_memory |= key_index_of(&list->digests, list->modules[i].name->digest, 0) != i;
}

Wire__Modules *module_list_table(struct module_list *list, struct wire_pool *pool)
{
    if (list->digests.count > LIMIT_MODULES)
        keep_costliest(list);
    pool->lacks_memory |= list->lacks_memory;
    Wire__Modules *table = wire_pool_table(pool, &wire__modules__descriptor, list->digests.count);
    for (size_t i = 0; table && i < table->n_path; i++) {
        table->path[i] = list->modules[i].name->path;
        table->build_id[i] = (char *)list->modules[i].name->build_id;
    }
    return pool->lacks_memory ? NULL : table;
}

/* One that did not stay gets a number past those that did. */
int32_t module_list_row(struct module_list *list, const struct module_name *name)
{
    const uint32_t row = name ? key_index_of(&list->digests, name->digest, 0) : KEY_INDEX_FAILED;
    return row < LIMIT_MODULES ? (int32_t)row : MODULE_LIST_NONE;
}

void module_list_clear(struct module_list *list)
{
    key_index_clear(&list->digests);
    free(list->modules);
    *list = (struct module_list){0};
}
