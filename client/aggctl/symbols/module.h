/* module.h - the symbols and debug information of the file that a run's code came from.
 * It finds every file itself and leaves libdwfl out, so nothing ever asks a debuginfod server. */
#pragma once

#include "common/error.h"
#include "common/sentence.h"

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <time.h>

struct module_wanted {
    const char *path;
    const char *build_id; /* empty if the file had none, NULL if that is not known... */
    time_t run_unix_s;    /* ...and then it must be older than this */
};

struct module;

/* NULL if out of memory. */
struct module *module_create(const struct module_wanted *wanted);
void module_destroy(struct module *module);

/* Why the module has no symbols, worded to follow its path in a sentence; NULL if it has some. */
const char *module_problem(const struct module *module);

/* Finds the address of the code at an offset in the file. */
bool module_address(const struct module *module, uint64_t offset, uint64_t *address);

/* The file of code, or NULL if it is not here. */
Elf *module_elf(const struct module *module);

/* Whether the file is here, but the only symbols to be had are those that it exports. */
bool module_is_stripped(const struct module *module);

/* Adds to a note about a stripped file what would name its functions. */
void module_advise_on_names(const struct module *module, struct sentence *note);

/* Each is NULL if there is none. */
Dwarf *module_dwarf(const struct module *module);
const char *module_symbol(const struct module *module, uint64_t address);
