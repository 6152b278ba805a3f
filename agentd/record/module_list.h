/* module_list.h - the modules of a record's ranks, as one table. Zeroes make an empty one. */
#pragma once

#include "agentd/base/wire_table.h"
#include "agentd/segment/segment_names.h"
#include "common/key_index.h"
#include "proto/codec.h"

enum { MODULE_LIST_NONE = -1 };

struct module_list {
    struct key_index digests;
    struct listed_module *modules; /* one for each digest */
    bool lacks_memory;
};

/* Adds to the module's cost. The name must outlast the table. */
void module_list_add(struct module_list *list, const struct module_name *name, uint64_t cost);

/* After the last addition. Past LIMIT_MODULES the costliest stay. NULL when out of memory. */
Wire__Modules *module_list_table(struct module_list *list, struct wire_pool *pool);

/* Its row in that table, or MODULE_LIST_NONE, as for NULL. */
int32_t module_list_row(struct module_list *list, const struct module_name *name);

void module_list_clear(struct module_list *list);
