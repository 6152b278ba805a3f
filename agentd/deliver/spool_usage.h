/* spool_usage.h - how many bytes of the spool each user has. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct spool_usage {
    struct user_usage {
        uint32_t owner;
        uint64_t bytes;
    } * rows;
    size_t count;
};

/* Returns -1 when out of memory. */
int spool_usage_add(struct spool_usage *usage, uint32_t owner, uint64_t bytes);
void spool_usage_remove(struct spool_usage *usage, uint32_t owner, uint64_t bytes);

/* The user with the most bytes. The table must not be empty. */
uint32_t spool_usage_largest(const struct spool_usage *usage);

void spool_usage_clear(struct spool_usage *usage);
