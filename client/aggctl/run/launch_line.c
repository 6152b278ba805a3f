/* launch_line.c - an option that is not listed may or may not take the next word, so the line is
 * then not understood. Left out on purpose: options on which launchers disagree (-s, -d), and those
 * that name programs or change how they are found (--app, -configfile, --multi-prog, --path). */
#include "client/aggctl/run/launch_line.h"

#include "common/path.h"
#include "common/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each list is of names without their dashes, between spaces. */
struct dialect {
    const char *launchers;
    const char *flags;
    const char *with_value;
    const char *with_nodes;    /* a value that lists nodes, or names a file of them */
    const char *with_pair;     /* two values */
    const char *with_variable; /* NAME VALUE, or NAME=VALUE */
    bool is_slurm;             /* a letter's value may be attached, and any node may be used */
};

static const struct dialect dialects[] = {
    {.launchers = " mpirun mpiexec orterun prterun ",
     .flags =
         " allow-run-as-root oversubscribe nooversubscribe nolocal pernode bynode byslot bycore"
         " bind-to-core bind-to-socket use-hwthread-cpus report-bindings display-map"
         " display-allocation tag-output timestamp-output merge-stderr-to-stdout noprefix"
         " enable-recovery q quiet v verbose l prepend-rank print-all-exitcodes genvall"
         " genvnone envall envnone enable-x disable-x disable-auto-cleanup pmi-port"
         " disable-hostname-propagation skip-launch-node ",
     .with_value =
         " n np c N npernode npersocket ppn perhost x wd wdir prefix bind-to map-by rank-by"
         " membind cpu-set cpu-list cpus-per-proc cpus-per-rank am tune stdin timeout"
         " output-filename launcher launcher-exec bootstrap bootstrap-exec rmk iface demux"
         " genvlist envlist prepend-pattern outfile-pattern errfile-pattern localhost"
         " usize gpus-per-proc ",
     .with_nodes = " H host hosts f hostfile machinefile default-hostfile rf rankfile ",
     .with_pair = " mca gmca prtemca pmixmca ",
     .with_variable = " env genv "},
    {.launchers = " srun ",
     .flags = " l label u unbuffered v verbose Q quiet O overcommit s oversubscribe K"
              " kill-on-bad-exit k no-kill exclusive exact overlap contiguous pty ",
     .with_value =
         " n ntasks N nodes c cpus-per-task p partition t time A account J job-name o output"
         " e error i input w nodelist x exclude m distribution C constraint D chdir G gpus"
         " q qos r relative mpi ntasks-per-node ntasks-per-socket ntasks-per-core cpu-bind"
         " mem mem-per-cpu mem-bind gres gpus-per-node gpus-per-task gpu-bind hint export"
         " jobid reservation threads-per-core het-group ",
     .with_nodes = "",
     .with_pair = "",
     .with_variable = "",
     .is_slurm = true},
};

/* These run the rest of their line as it is. */
static const char wrappers[] = " env time timeout nice nohup stdbuf ";

/* A word of a wrapper, as opposed to the program that it runs, whose arguments are not ours. */
static bool is_of_wrapper(const char *word, const char *before)
{
    const char *name = basename(word);
    return text_is_listed(wrappers, name, strlen(name)) || *word == '-' ||
           word[strcspn(word, "=/")] == '=' || !word[strspn(word, "0123456789.smhd")] ||
           text_is_listed(" -s --signal -u --unset -o --output ", before, strlen(before));
}

/* Distributions add the MPI's name, as in mpirun.openmpi. Another suffix may be a user's script. */
static const struct dialect *dialect_of(const char *word)
{
    const char *name = basename(word);
    const size_t length = strcspn(name, ".");
    const char *suffix = name + length;
    if (*suffix && !text_is_listed(" .openmpi .mpich .hydra ", suffix, strlen(suffix)))
        return NULL;
    for (size_t i = 0; i < sizeof dialects / sizeof *dialects; i++)
        if (text_is_listed(dialects[i].launchers, name, length))
            return &dialects[i];
    return NULL;
}

/* How many words the option takes up, itself included. 0 if that is not known. */
static size_t option_words(const struct dialect *dialect, char *const option[],
                           struct launch_line *line)
{
    const bool is_long = option[0][1] == '-';
    const char *name = option[0] + 1 + is_long;
    const size_t length = dialect->is_slurm && !is_long ? strnlen(name, 1) : strcspn(name, "=");
    const bool is_attached = name[length] != '\0';
    const bool has_nodes = text_is_listed(dialect->with_nodes, name, length);
    line->names_nodes |= has_nodes;
    line->picks_variables |=
        text_is_listed(" export genvnone envnone genvlist envlist ", name, length);
    line->names_step |= text_is_listed(" J job-name ", name, length);
    line->moves |= text_is_listed(" wd wdir D chdir ", name, length);
    if (has_nodes || text_is_listed(dialect->with_value, name, length))
        return is_attached ? 1 : 2;
    if (text_is_listed(dialect->flags, name, length))
        return !is_attached || is_long ? 1 : 0;
    if (is_attached || !option[1])
        return 0;
    if (text_is_listed(dialect->with_variable, name, length))
        return strchr(option[1], '=') ? 2 : 3;
    return text_is_listed(dialect->with_pair, name, length) ? 3 : 0;
}

static bool is_separator(const char *word)
{
    return !word || strcmp(word, ":") == 0;
}

static bool is_prefix(const char *word)
{
    return strcmp(basename(word), "mpiwatch") == 0;
}

static bool skip_options(const struct dialect *dialect, char *const command[], size_t *at,
                         struct launch_line *line)
{
    while (command[*at] && *command[*at] == '-') {
        if (strcmp(command[*at], "--") == 0)
            return command[++*at] && *command[*at] != '-';
        size_t words = option_words(dialect, command + *at, line);
        if (words == 0)
            return false;
        for (; words > 0; words--, ++*at)
            if (is_separator(command[*at]))
                return false;
    }
    return true;
}

/* Reads one program with its options and arguments, up to a colon or the end. */
static bool read_program(const struct dialect *dialect, char *const command[], size_t *at,
                         struct launch_line *line)
{
    if (!skip_options(dialect, command, at, line) || is_separator(command[*at]))
        return false;
    const bool is_bare = !is_prefix(command[*at]);
    if (is_bare && line->bare_count == LAUNCH_LINE_PROGRAMS)
        return false;
    if (is_bare)
        line->bare[line->bare_count++] = *at;
    /* Further on, `mpiwatch` may be what a wrapper runs, or only an argument. */
    for (; !is_separator(command[*at]); ++*at)
        if (is_bare && is_prefix(command[*at]))
            return false;
    return true;
}

struct launch_line launch_line_parse(char *const command[])
{
    const char *first = basename(command[0]);
    size_t at = 0;
    if (text_is_listed(wrappers, first, strlen(first)))
        while (command[at + 1] && is_of_wrapper(command[at], at ? command[at - 1] : ""))
            at++;
    const struct dialect *dialect = dialect_of(command[at]);
    if (!dialect)
        return (struct launch_line){0};
    struct launch_line line = {.understood = true,
                               .launcher = at,
                               .is_slurm = dialect->is_slurm,
                               .names_nodes = dialect->is_slurm};
    while (command[at++])
        if (!read_program(dialect, command, &at, &line))
            return (struct launch_line){0};
    return line;
}

bool launch_line_is_only_here(const char *program)
{
    char path[PATH_MAX];
    return path_is_file(program, X_OK, path) && !path_find_program(program, path);
}

static bool put_word(FILE *out, const char *before, const char *word)
{
    const size_t size = 4 * strlen(word) + 8;
    char *text = malloc(size);
    const bool put = text && strcmp(text_to_terminal(word, text, size), word) == 0 &&
                     fprintf(out, "%s%s", before, text_to_shell_word(word, text, size)) > 0;
    free(text);
    return put;
}

char *launch_line_correct(char *const words[], char *const command[], const char *prefix)
{
    const struct launch_line line = launch_line_parse(command);
    char *text = NULL;
    size_t size;
    FILE *out = line.bare_count > 0 ? open_memstream(&text, &size) : NULL;
    if (!out)
        return NULL;
    bool whole = true;
    size_t done = 0;
    for (char *const *word = words; whole && *word; word++) {
        if (done < line.bare_count && word == command + line.bare[done]) {
            whole = put_word(out, " ", prefix) &&
                    put_word(out, launch_line_is_only_here(*word) ? " ./" : " ", *word);
            done++;
        } else {
            whole = put_word(out, word == words ? "" : " ", *word);
        }
    }
    if (fclose(out) == 0 && whole)
        return text;
    free(text);
    return NULL;
}
