/* sysfs.h - the attributes in one folder of sysfs. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* -1 if the path is too long. */
int sysfs_join(const char *folder, const char *relative, char out[PATH_MAX]);

/* These return -1 if the attribute is absent, unreadable, or not what was asked for.
 * A count may be followed by `@` and a time. */
int sysfs_read_text(const char *folder, const char *attribute, char *out, size_t size);
int sysfs_read_count(const char *folder, const char *attribute, uint64_t *count);

/* Whether the name of an entry matches a shell pattern. */
bool sysfs_has(const char *folder, const char *pattern);

bool sysfs_contains(const char *folder, const char *attribute, const char *wanted);

/* Visits each entry of the folder `relative`, if there is one. */
typedef void sysfs_visitor(void *context, const char *name, const char *path);
void sysfs_visit(const char *folder, const char *relative, sysfs_visitor *visit, void *context);
