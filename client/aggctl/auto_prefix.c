/* auto_prefix.c - the job must run even where a node cannot run `mpiwatch`, so a shell tries it
 * there first. That is why the line is changed and not the environment. Open MPI fails the launch
 * where its fork agent is missing, and hands that setting to a remote login shell, through which no
 * script passes safely. A forwarded preload would find no agent, and mca_base_env_list clashes with
 * -x. Hydra and srun have no such setting at all. */
#include "client/aggctl/auto_prefix.h"

#include "common/path.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Not sh, which may drop exported functions from the environment. With these options bash reads no
 * start-up file. $0 is `mpiwatch`, and $1 is ./ if the program needs that. */
static const char script[] =
    "set +p; [[ $1 == ./ ]] && set -- - \"./$2\" \"${@:3}\"; shift; "
    "[[ ${MPIWATCH_DIR-}${OMPI_MPIWATCH_DIR-} ]] && { \"$0\" --version; } &>/dev/null </dev/null "
    "&& exec \"$0\" -- \"$@\"; exec -- \"$@\"";
static const char *const shell[] = {"/bin/bash", "--norc", "-pc", script};

enum { SHELL_WORDS = sizeof shell / sizeof *shell, PREFIX_WORDS = SHELL_WORDS + 2 };

/* Launchers look in PATH and in the working folder, but not all in that order. They have their own
 * ways to refuse a program that is missing, and Open MPI adds to the line of one called java. */
static bool is_unambiguous(const char *program, const struct launch_line *line)
{
    char path[PATH_MAX];
    const bool has_folder = strchr(program, '/');
    const bool is_here = path_is_file(program, X_OK, path);
    if (strcmp(basename(program), "java") == 0 || (line->moves && *program != '/') ||
        (line->picks_variables && !has_folder))
        return false;
    return has_folder ? is_here : is_here != path_find_program(program, path);
}

/* These copy the executable to the nodes, and would copy the shell. */
static bool sends_executable(const char *launcher)
{
    char path[PATH_MAX], real[PATH_MAX];
    return getenv("SLURM_BCAST") ||
           (path_find_program(launcher, path) && realpath(path, real) && strstr(real, "/pals/"));
}

char **auto_prefix_add(char *const command[], const struct launch_line *line, const char *mpiwatch)
{
    if (line->bare_count == 0 || access(*shell, X_OK) != 0 ||
        sends_executable(command[line->launcher]))
        return NULL;
    for (size_t i = 0; i < line->bare_count; i++)
        if (!is_unambiguous(command[line->bare[i]], line))
            return NULL;
    size_t count = 0;
    while (command[count])
        count++;
    char **words = calloc(count + line->bare_count * PREFIX_WORDS + 1, sizeof *words);
    char **end = words;
    for (size_t at = 0, done = 0; words && at < count; at++) {
        if (done < line->bare_count && at == line->bare[done]) {
            end = mempcpy(end, shell, sizeof shell);
            *end++ = (char *)mpiwatch;
            *end++ = launch_line_is_only_here(command[at]) ? "./" : "as-is";
            done++;
        }
        *end++ = command[at];
    }
    return words;
}
