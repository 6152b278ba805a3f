/* yielding.h - user-level threads, and an MPI whose calls switch among them, as one built on
 * Argobots does. It lies between the hook and the real MPI. */
#pragma once

#include <stddef.h>

enum { FIBERS_MOST = 16 };

void fibers_add(void (*function)(int number), char *stack, size_t bytes);

/* Runs them to their ends, in a seeded order. A fiber goes on in whichever thread is free. */
void fibers_run(int threads, unsigned seed);

void fibers_yield(void);
