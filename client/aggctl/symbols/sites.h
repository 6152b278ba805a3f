/* sites.h - name the call sites of an answer, from the program's files on this machine. */
#pragma once

#include "client/aggctl/symbols/module.h"
#include "common/error.h"

#include <jansson.h>

/* Fills in caller, file, line and inlined_into. Adds notes on the files that it cannot use. */
int sites_resolve(json_t *report, struct error *err);

/* The same for one site, whose module the caller keeps open. Returns -1 if out of memory. */
int site_resolve(json_t *site, const struct module *module);

/* Tells of a module's problem in the report's notes, once. Returns -1 if out of memory. */
int site_note_problem(json_t *report, const char *path, const struct module *module);

/* "libsolver.so+0x1a2b"; null for a site whose module is not known. */
json_t *site_address(const json_t *site);
