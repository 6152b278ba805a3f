/* epochs.h - the group of each window's latest access epoch, and of its latest exposure epoch. */
#pragma once

#include "client/hook/mpi/abi.h"

#include <stdbool.h>
#include <stddef.h>

struct epoch {
    int *peers; /* their world ranks, or -1; NULL if they are not known */
    size_t count;
};

/* `window` is a slot in groups.h. */
void epochs_open(uint16_t window, bool exposes, mpi_word group);

/* It lasts until the window's next epoch of that kind. */
struct epoch epochs_latest(uint16_t window, bool exposes);
