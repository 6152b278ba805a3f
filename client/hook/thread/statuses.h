/* statuses.h - room for the statuses that a program ignores, and that we need. */
#pragma once

#include "client/hook/mpi/abi.h"

enum { STATUSES_LEAST = 128 };

struct statuses {
    struct statuses *next_spare;
    size_t room;
    _Alignas(64) mpi_word words[];
};

/* With room for `count`, and for STATUSES_LEAST. NULL without memory. */
struct statuses *statuses_take(size_t count);

/* Their memory is only ever reused for statuses, since a suspended call may yet write to them.
 * Accepts NULL. */
void statuses_give_back(struct statuses *statuses);
