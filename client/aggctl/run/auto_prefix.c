/* auto_prefix.c - the job must run even where a node cannot run `mpiwatch`, so a shell tries it
 * there first. That is why the line is changed and not the environment. Open MPI fails the launch
 * where its fork agent is missing, and hands that setting to a remote login shell, through which no
 * script passes safely. A forwarded preload would find no agent, and mca_base_env_list clashes with
 * -x. Hydra and srun have no such setting at all. */
#include "client/aggctl/run/auto_prefix.h"

#include "common/path.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Not sh, which may drop exported functions from the environment. With these options bash reads no
 * start-up file. $0 is `mpiwatch`, $1 may set a variable, and $2 is ./ if the program needs that.
 */
static const char script[] =
    "set +p; [[ $1 == *=* ]] && export \"$1\"; shift; "
    "[[ $1 == ./ ]] && set -- - \"./$2\" \"${@:3}\"; shift; "
    "[[ ${MPIWATCH_DIR-}${OMPI_MPIWATCH_DIR-} ]] && { \"$0\" --version; } &>/dev/null </dev/null "
    "&& exec \"$0\" -- \"$@\"; exec -- \"$@\"";
static const char *const shell[] = {"/bin/bash", "--norc", "-pc", script};

enum {
    SHELL_WORDS = sizeof shell / sizeof *shell,
    PREFIX_WORDS = SHELL_WORDS + 3,
    STEP_NAME_WORDS = 2
};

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

static bool is_script(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char start[SELFMAG];
    const bool is_elf = fread(start, SELFMAG, 1, file) == 1 && memcmp(start, ELFMAG, SELFMAG) == 0;
    fclose(file);
    return !is_elf;
}

/* PALS and sbcast would copy the shell to the nodes in place of the executable. A cluster's script
 * in the launcher's name may split our words again, as an unquoted $@ does. Intel's mpirun does
 * not.
 */
static bool takes_the_shell(const char *launcher)
{
    char path[PATH_MAX], real[PATH_MAX], intel[PATH_MAX + 32];
    if (getenv("SLURM_BCAST") || !path_find_program(launcher, path) || !realpath(path, real) ||
        strstr(real, "/pals/"))
        return false;
    snprintf(intel, sizeof intel, "%.*shydra_bstrap_proxy", (int)(basename(real) - real), real);
    return !is_script(real) || access(intel, X_OK) == 0;
}

/* Slurm would call a step in an allocation bash. The option that names it also replaces the tasks'
 * SLURM_JOB_NAME. This is our own entry for that in the environment, or NULL to name no step. */
static char *job_name_to_restore(const struct launch_line *line)
{
    static const char start[] = "SLURM_JOB_NAME=";
    if (line->is_slurm && !line->names_step && getenv("SLURM_JOB_ID"))
        for (char **entry = environ; *entry; entry++)
            if (strncmp(*entry, start, strlen(start)) == 0)
                return *entry;
    return NULL;
}

char **auto_prefix_add(char *const command[], const struct launch_line *line, const char *mpiwatch)
{
    /* Our shell would pass on its own options in place of exported ones. */
    if (line->bare_count == 0 || access(*shell, X_OK) != 0 || getenv("SHELLOPTS") ||
        getenv("BASHOPTS") || !takes_the_shell(command[line->launcher]))
        return NULL;
    for (size_t i = 0; i < line->bare_count; i++)
        if (!is_unambiguous(command[line->bare[i]], line))
            return NULL;
    size_t count = 0;
    while (command[count])
        count++;
    char **words =
        calloc(count + line->bare_count * PREFIX_WORDS + STEP_NAME_WORDS + 1, sizeof *words);
    char *job_name = job_name_to_restore(line);
    char **end = words;
    for (size_t at = 0, done = 0; words && at < count; at++) {
        if (done < line->bare_count && at == line->bare[done]) {
            end = mempcpy(end, shell, sizeof shell);
            *end++ = (char *)mpiwatch;
            *end++ = job_name ? job_name : "as-is";
            *end++ = launch_line_is_only_here(command[at]) ? "./" : "as-is";
            done++;
        }
        *end++ = command[at];
        if (at == line->launcher && job_name) {
            *end++ = "--job-name";
            *end++ = basename(command[line->bare[0]]);
        }
    }
    return words;
}
