#include "aggregatord/analysis/views/name_list.h"

#include <stdint.h>
#include <string.h>

/* SIZE_MAX if it is not there. */
static size_t offset_of_name(const char *list, const char *name)
{
    for (const char *at = list; at && *at; at += strspn(at, " ")) {
        const size_t length = strcspn(at, " ");
        if (strncmp(at, name, length) == 0 && !name[length])
            return (size_t)(at - list);
        at += length;
    }
    return SIZE_MAX;
}

bool name_list_has(const char *list, const char *name)
{
    return offset_of_name(list, name) != SIZE_MAX;
}

static size_t offset_of_row(const char *list, const void *row)
{
    return offset_of_name(list, *(const char *const *)row);
}

void name_list_sort(const char *list, void *rows, size_t count, size_t row_size)
{
    char *const first = rows;
    for (size_t next = 1; next < count; next++)
        for (char *row = first + next * row_size;
             row > first && offset_of_row(list, row) < offset_of_row(list, row - row_size);
             row -= row_size)
            for (char *byte = row; byte < row + row_size; byte++) {
                const char kept = *byte;
                *byte = *(byte - row_size);
                *(byte - row_size) = kept;
            }
}
