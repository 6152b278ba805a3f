/* path.h - folders, and the other files of this installation. */
#pragma once

#include "common/error.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/* As mkdir -p. `mode` is for the last folder; the umask applies. If a folder cannot be made,
 * errno has the cause. */
int path_make_folder(const char *path, mode_t mode, struct error *err);

/* Finds `relative`, such as "lib/libmpiwatch.so", under the prefix that this program runs from. */
int path_installed(const char *relative, char out[PATH_MAX], struct error *err);

/* Whether `path` is a plain file that allows this kind of access. If so `out` is a copy. */
bool path_is_file(const char *path, int access_mode, char out[PATH_MAX]);

/* Finds a program as execvp would. */
bool path_find_program(const char *name, char out[PATH_MAX]);
