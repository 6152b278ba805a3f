/* choice.h - the row of a table that a user's word names, in any letter case. */
#pragma once

#include "common/error.h"

#include <stddef.h>

/* Each row begins with its name. If none matches, returns NULL with the choices in err;
 * `what` is the kind of thing, such as "view". */
const void *choice_find(const void *rows, size_t count, size_t row_size, const char *what,
                        const char *word, struct error *err);

#define CHOICE_FIND(rows, what, word, err) \
    choice_find(rows, sizeof(rows) / sizeof *(rows), sizeof *(rows), what, word, err)
