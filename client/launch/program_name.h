/* program_name.h - what the user started, where that is not the executable itself.
 * The hook uses this, so it allocates nothing and prints nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* If `path` is that of an interpreter, replaces it with the name of the script or module that this
 * process's command line gives. Code given on the line has no name. May change errno. */
void program_name_script(char *path, size_t size);

/* The same for any line. `arguments` are words that each end in a NUL, and then an empty one.
 * `under_loader` says that they begin with ld.so and its options. */
void program_name_script_in(const char *arguments, bool under_loader, char *path, size_t size);
