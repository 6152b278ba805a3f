/* spool_usage.h - how many bytes of the spool each user has. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct holdings {
    struct holding {
        uint32_t owner;
        uint64_t bytes;
    } * rows;
    size_t count;
};

/* Returns -1 when out of memory. */
int holdings_add(struct holdings *holdings, uint32_t owner, uint64_t bytes);
void holdings_remove(struct holdings *holdings, uint32_t owner, uint64_t bytes);

/* Who has the most. There must be someone. */
uint32_t holdings_largest(const struct holdings *holdings);

void holdings_clear(struct holdings *holdings);
