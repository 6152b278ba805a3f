#include "agentd/deliver/spool_usage.h"

#include <stdlib.h>

static size_t row_of(const struct holdings *holdings, uint32_t owner)
{
    size_t row = 0;
    while (row < holdings->count && holdings->rows[row].owner != owner)
        row++;
    return row;
}

int holdings_add(struct holdings *holdings, uint32_t owner, uint64_t bytes)
{
    const size_t row = row_of(holdings, owner);
    if (row == holdings->count) {
        struct holding *rows = reallocarray(holdings->rows, row + 1, sizeof *rows);
        if (!rows)
            return -1;
        rows[row] = (struct holding){.owner = owner};
        *holdings = (struct holdings){rows, row + 1};
    }
    holdings->rows[row].bytes += bytes;
    return 0;
}

void holdings_remove(struct holdings *holdings, uint32_t owner, uint64_t bytes)
{
    struct holding *holding = &holdings->rows[row_of(holdings, owner)];
    holding->bytes -= bytes;
    if (holding->bytes == 0)
        *holding = holdings->rows[--holdings->count];
}

uint32_t holdings_largest(const struct holdings *holdings)
{
    const struct holding *largest = holdings->rows;
    for (size_t row = 1; row < holdings->count; row++)
        if (holdings->rows[row].bytes > largest->bytes)
            largest = &holdings->rows[row];
    return largest->owner;
}

void holdings_clear(struct holdings *holdings)
{
    free(holdings->rows);
    *holdings = (struct holdings){0};
}
