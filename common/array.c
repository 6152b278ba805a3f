#include "common/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

size_t array_capacity(size_t count)
{
    return count < 2 ? count : (size_t)2 << (63 - __builtin_clzll(count - 1));
}

bool array_reserve(void *address_of_rows, size_t count, size_t more, size_t row_bytes)
{
    if (more > SIZE_MAX / 2 - count)
        return false;
    if (count + more <= array_capacity(count))
        return true;
    void *rows;
    memcpy(&rows, address_of_rows, sizeof rows);
    rows = reallocarray(rows, array_capacity(count + more), row_bytes);
    if (rows)
        memcpy(address_of_rows, &rows, sizeof rows);
    return rows != NULL;
}
