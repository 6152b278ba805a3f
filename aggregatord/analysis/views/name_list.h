/* name_list.h - names in one string, with spaces between them. NULL is the empty list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool name_list_has(const char *list, const char *name);

/* Each row begins with its name. Those that the list has come first, in its order; the others keep
 * theirs. */
void name_list_sort(const char *list, void *rows, size_t count, size_t row_size);
