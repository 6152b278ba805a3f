/* launch_line.h - where the programs are in an mpirun, mpiexec or srun command. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { LAUNCH_LINE_PROGRAMS = 64 };

struct launch_line {
    bool understood;  /* if not, the rest is zero */
    bool names_nodes; /* it has a list or a file of nodes, or is an srun */
    bool is_slurm;
    bool moves;           /* it gives a program another working folder */
    bool picks_variables; /* so that a rank may lack our PATH */
    bool names_step;      /* it has srun's --job-name */
    size_t launcher;      /* its word */
    size_t bare_count;
    size_t bare[LAUNCH_LINE_PROGRAMS]; /* the words that are programs without `mpiwatch` */
};

struct launch_line launch_line_parse(char *const command[]);

/* Launchers also look for a program in the working folder. `mpiwatch`, like a shell, does not. */
bool launch_line_is_only_here(const char *program);

/* The shell text of `words`, which end in `command`, with `prefix` before each bare program. The
 * caller frees it. NULL if the line has none, or a terminal cannot show it as it must be typed. */
char *launch_line_correct(char *const words[], char *const command[], const char *prefix);
