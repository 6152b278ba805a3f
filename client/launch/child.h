/* child.h - stay as a command's parent without the command, or our own parent, noticing. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Executes the command. If it cannot be run: says why, and exits with 127 or 126 as a shell
 * does. */
_Noreturn void child_become(char *const argv[]);

/* Runs the command to its end and gives its wait status. It keeps our streams, signal mask and
 * dispositions, gets each signal once, and is killed if we are. */
int child_run(char *const argv[], int *wait_status, struct error *err);

/* As fork. The new process takes none of the signals meant for the command, and dies with us. */
pid_t child_fork_bystander(void);

/* Accepts -1. */
void child_stop_bystander(pid_t pid);

/* Whether the status is that of a command that could not be run, which has been said already. */
bool child_never_ran(int wait_status);

/* Ends this process as the command ended: the same exit status, or the same signal. */
_Noreturn void child_end_alike(int wait_status);
