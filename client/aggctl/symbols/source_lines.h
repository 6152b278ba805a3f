/* source_lines.h - where in the source an address of a module is. */
#pragma once

#include "client/aggctl/symbols/module.h"

#include <jansson.h>

/* An array of objects with `caller`, `file` and `line`, each null if it is not known: first the
 * function that has the address, then those that it was inlined into. NULL if out of memory. */
json_t *source_lines_at(const struct module *module, uint64_t address);
