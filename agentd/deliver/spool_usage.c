#include "agentd/deliver/spool_usage.h"

#include "common/array.h"

#include <stdlib.h>

static size_t row_of(const struct spool_usage *usage, uint32_t owner)
{
    size_t row = 0;
    while (row < usage->count && usage->rows[row].owner != owner)
        row++;
    return row;
}

int spool_usage_add(struct spool_usage *usage, uint32_t owner, uint64_t bytes)
{
    const size_t row = row_of(usage, owner);
    if (row == usage->count) {
        if (!ARRAY_RESERVE(usage->rows, row, 1))
            return -1;
        usage->rows[usage->count++] = (struct user_usage){.owner = owner};
    }
    usage->rows[row].bytes += bytes;
    return 0;
}

void spool_usage_remove(struct spool_usage *usage, uint32_t owner, uint64_t bytes)
{
    struct user_usage *user = &usage->rows[row_of(usage, owner)];
    user->bytes -= bytes;
    if (user->bytes == 0)
        *user = usage->rows[--usage->count];
}

uint32_t spool_usage_largest(const struct spool_usage *usage)
{
    const struct user_usage *largest = usage->rows;
    for (size_t row = 1; row < usage->count; row++)
        if (usage->rows[row].bytes > largest->bytes)
            largest = &usage->rows[row];
    return largest->owner;
}

void spool_usage_clear(struct spool_usage *usage)
{
    free(usage->rows);
    *usage = (struct spool_usage){0};
}
