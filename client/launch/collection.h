/* collection.h - the options that `mpiwatch` and `aggctl run` share. They reach the hook, and any
 * `mpiwatch` further down, as MPIWATCH_* variables. */
#pragma once

#include "client/launch/launch.h"
#include "common/options.h"

#include <limits.h>

enum collection_setting {
    SETTING_DIR,
    SETTING_JOB,
    SETTING_LABEL,
    SETTING_NAME,
    SETTING_MAX_TIME,
    SETTING_MAX_BYTES,
    SETTING_START_AFTER,
    SETTING_RANKS,
    SETTING_START_PAUSED,
    SETTING_HOTSPOTS,
    SETTING_TRACE,
    SETTING_COUNT,
};

struct collection {
    const char *given[SETTING_COUNT];
    bool start_paused;
    struct option_spec options[SETTING_COUNT + 1]; /* for options_parse; they fill `given` */

    /* From collection_open_folder. */
    struct launch launch;
    char folder[PATH_MAX];  /* absolute */
    size_t existing_length; /* how much of it was there before */
};

void collection_init(struct collection *collection);

/* Refuses a command that is really the value of the option before it in argv. */
int collection_check_command(char *const command[], struct error *err);

/* Exports the options given, and warns of a byte cap that is too small. A failure is wrong
 * usage. */
int collection_export(const struct collection *collection, struct error *err);

/* Picks a random id for this `aggctl run` and exports it. Call it before opening the folder. */
uint64_t collection_start_invocation(void);

/* Settles the job and the results folder, makes the folder, checks that it can be written, and
 * exports both. */
int collection_open_folder(struct collection *collection, struct error *err);

/* Removes the folders that we made, if they are still empty. */
void collection_drop_empty_folder(const struct collection *collection);

/* "mpiwatch-JOB", relative to the working folder. Returns `out`. */
char *collection_default_folder(const char *job, char out[NAME_MAX + 1]);

/* The folder as the user would type it: relative, if it is below the working folder. */
const char *collection_short_folder(const struct collection *collection);

/* Whether the user opted out with MPIWATCH_DISABLE. */
bool collection_is_disabled(void);

/* Whether --ranks may have left a node without a rank that is collected. */
bool collection_chooses_ranks(void);

/* Whether an MPI launcher started us as one of its ranks, and if so which. */
bool collection_is_rank(uint64_t *rank);
