/* local_results.h - results in the working folder, under the names that `mpiwatch` gives them. */
#pragma once

#include "client/aggctl/source/source.h"

#include <glob.h>
#include <limits.h>
#include <stdbool.h>

/* Whether the folder is known to hold no results file. */
bool local_results_are_absent(const char *folder);

/* Whether a bare argument means a path to results. Otherwise it is a job's id. */
bool local_results_is_path(const char *argument);

/* Puts a bare argument in `choice` or `job`. `without_job` says what is shown if there is none. */
int local_results_take_operand(const char *operand, struct source_choice *choice, const char **job,
                               const char *without_job, struct error *err);

/* ./mpiwatch-JOB, or NULL if there is none. The job may have a step. */
const char *local_results_folder_of(const char *job, char out[NAME_MAX + 1]);

/* Every ./mpiwatch-JOB/, the last changed first. The caller calls globfree. */
glob_t local_results_folders(void);
