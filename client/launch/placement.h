/* placement.h - what a launcher's variables tell of where its ranks are. The hook uses this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Names of variables. */
struct placement {
    const char *local_rank;
    const char *local_size; /* NULL if the launcher has none; `size` then counts nodes */
    const char *size;
};

/* NULL under an unknown launcher. */
const struct placement *placement_find(void);

/* False also if it is not known. All ranks of a world give the same answer. */
bool placement_is_on_one_node(uint32_t world_size);
