/* ancestors.h - what /proc shows of the processes that started this one.
 * The hook uses this, so it allocates nothing and prints nothing. It may change errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The nearest one above `below` whose program's name starts with one of the `names`, which end in
 * NULL. 0 if there is none. */
pid_t ancestor_find(pid_t below, const char *const names[]);

/* The start of its command line, followed by two NULs. Returns the length. */
size_t ancestor_arguments(pid_t pid, char *out, size_t size);

/* The start of a variable's value, as the process was started. False if it had none. */
bool ancestor_variable(pid_t pid, const char *name, char *out, size_t size);
