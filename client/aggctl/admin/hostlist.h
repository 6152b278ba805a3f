/* hostlist.h - Slurm's lists of hosts, such as node[001-200,300],rack[1-2]n[1-8]. */
#pragma once

#include "common/error.h"

#include <jansson.h>

enum { HOSTLIST_MOST_NAMES = 100000, HOSTLIST_NAME_BYTES = 256 };

/* An array of at least one name, in the list's order and with its repeats. */
json_t *hostlist_expand(const char *list, struct error *err);

/* A string that expands to each name of the array once; NULL if out of memory. */
json_t *hostlist_fold(const json_t *names);
