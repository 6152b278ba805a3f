/* sites.h - name the call sites of an answer, from the program's files on this machine. */
#pragma once

#include "common/error.h"

#include <jansson.h>

/* Fills in caller, file, line and inlined_into. Adds notes on the files that it cannot use. */
int sites_resolve(json_t *report, struct error *err);

/* "libsolver.so+0x1a2b"; null for a site whose module is not known. */
json_t *site_address(const json_t *site);
