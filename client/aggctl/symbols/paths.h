/* paths.h - the frames of an answer's call paths, before and after they are named. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Stands for callers that are not known. */
#define PATHS_CUT "(cut)"

/* Its outermost frames only call main, and are left out. */
bool paths_is_libc(const char *module);

/* Drops the frames that call main, makes equal frames of machine code one object, and appends each
 * to `places` once.
 * Both return -1 if out of memory. */
int paths_list_places(json_t *report, json_t *places);

/* Once those have names: gives inlined calls frames of their own, sums the paths that have the same
 * lines, and gives each its place and its text. */
int paths_finish(json_t *report);
