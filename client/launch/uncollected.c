/* uncollected.c - a rank without the hook leaves no trace, and may be gone in milliseconds. So the
 * command is read afterwards, word by word as a shell would meet them. Nothing is run or expanded,
 * and what a variable or a module hides is not found. */
#include "client/launch/uncollected.h"

#include "client/launch/static_mpi.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/segment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SCRIPT_BYTES = 64 * 1024, MOST_FILES = 64, MOST_DEPTH = 3, ULIMIT_UNIT = 1024 };

#define SHELLS " sh bash dash zsh ksh . source "

struct search {
    struct error *cause;
    bool found;
    bool prefix_mends; /* an `mpiwatch` further on would put the hook back */
    uint32_t lines;
    uint32_t only_line; /* if what was found holds for the command on this line alone; else 0 */
    uint32_t files;
    char previous[2][32]; /* the last word first */
};

static bool is_any(const char *word, const char *list)
{
    return text_is_listed(list, word, strlen(word));
}

static bool starts_with(const char *word, const char *start)
{
    return strncmp(word, start, strlen(start)) == 0;
}

static void blame_file_limit(struct error *cause, const char *where)
{
    error_describe(cause,
                   "%s limits the size of files with 'ulimit -f', and a rank's counters are a file "
                   "in memory; raise the limit to %zu KiB or more",
                   where, sizeof(struct segment) / ULIMIT_UNIT + 1);
}

/* `line` is the text from this word to the end of its line. */
static bool drops_preload(const struct search *search, const char *word, const char *line)
{
    const char *last = search->previous[0];
    if (starts_with(word, "LD_PRELOAD=") ||
        (strcmp(word, "LD_PRELOAD") == 0 && is_any(last, " unset -u -env -genv setenv unsetenv ")))
        return !strstr(line, "$LD_PRELOAD") && !strstr(line, "${LD_PRELOAD") &&
               !strstr(line, "libmpiwatch");
    return is_any(word, " -genvnone -envnone --unset=LD_PRELOAD ") ||
           (strcmp(basename(last), "env") == 0 && is_any(word, " -i - --ignore-environment "));
}

/* As in `LD_PRELOAD=x tool` or `env -i tool`. */
static bool is_for_one_command(const struct search *search, const char *word, const char *line)
{
    const char *rest = line + strcspn(line, " \t;&|");
    rest += strspn(rest, " \t\r");
    return !is_any(search->previous[0], " export unset setenv unsetenv ") &&
           (*word == '-' || (*rest && !strchr(";&|#", *rest)));
}

static bool is_launcher(const char *word)
{
    const char *name = basename(word);
    return text_is_listed(" mpirun mpiexec srun ", name, strcspn(name, "."));
}

/* A launcher's replacement for ssh starts its daemons, not the ranks. */
static bool is_remote_shell(const struct search *search)
{
    return is_any(search->previous[0],
                  " plm_rsh_agent plm_ssh_agent -launcher-exec -bootstrap-exec ");
}

static bool limits_files(const struct search *search, const char *word)
{
    const bool is_limit = strcmp(search->previous[0], "ulimit") == 0 ||
                          (strcmp(search->previous[1], "ulimit") == 0 &&
                           is_any(search->previous[0], " -f -Sf -fS -S "));
    char *end;
    const uint64_t blocks = strtoull(word, &end, 10);
    return is_limit && end != word && !*end && blocks < sizeof(struct segment) / ULIMIT_UNIT;
}

static void read_text(struct search *search, const char *text, const char *where, uint32_t depth);

static void read_file(struct search *search, const char *word, uint32_t depth)
{
    char path[PATH_MAX];
    const bool is_read = is_any(basename(search->previous[0]), SHELLS);
    if (strstr(basename(word), ".so") || search->files == MOST_FILES ||
        !(path_find_program(word, path) || path_is_file(word, is_read ? R_OK : X_OK, path)))
        return;
    search->files++;
    FILE *file = fopen(path, "re");
    char *text = file ? calloc(1, SCRIPT_BYTES + 1) : NULL;
    const size_t length = text ? fread(text, 1, SCRIPT_BYTES, file) : 0;
    if (length > 0 && strlen(text) == length) {
        if (depth < MOST_DEPTH)
            read_text(search, text, word, depth + 1);
    } else if (length > 0 && static_mpi_is_in(file)) {
        error_describe(search->cause,
                       "%.200s has its MPI linked in statically, where its calls cannot be seen; "
                       "link it to the shared MPI library",
                       word);
        search->found = true;
        search->prefix_mends = false;
    }
    free(text);
    if (file)
        fclose(file);
}

static bool is_settled(const struct search *search)
{
    return search->found && !search->prefix_mends;
}

static void read_word(struct search *search, const char *word, const char *line, const char *where,
                      uint32_t depth)
{
    if (is_settled(search))
        return;
    if (strcmp(basename(word), "mpiwatch") == 0) {
        search->found = false;
    } else if (is_launcher(word)) {
        search->found &= !search->only_line || search->only_line == search->lines;
    } else if (drops_preload(search, word, line)) {
        error_describe(search->cause,
                       "%.200s replaces LD_PRELOAD, which holds the hook; keep its value, as in "
                       "LD_PRELOAD=yours.so:$LD_PRELOAD, or put 'mpiwatch' straight before the "
                       "program",
                       where);
        search->found = search->prefix_mends = true;
        search->only_line = is_for_one_command(search, word, line) ? search->lines : 0;
    } else if (limits_files(search, word)) {
        blame_file_limit(search->cause, where);
        search->found = true;
        search->prefix_mends = false;
    } else if (strcmp(word, "MPIWATCH_DISABLE=1") == 0) {
        error_describe(search->cause, "%.200s sets MPIWATCH_DISABLE", where);
        search->found = true;
        search->prefix_mends = false;
    } else if (!is_remote_shell(search)) {
        read_file(search, word, depth);
    }
    memcpy(search->previous[1], search->previous[0], sizeof search->previous[1]);
    snprintf(search->previous[0], sizeof search->previous[0], "%s", word);
}

static void read_text(struct search *search, const char *text, const char *where, uint32_t depth)
{
    static const char separators[] = " \t\r;&|()\"'";
    while (*text) {
        char line[PATH_MAX], word[PATH_MAX];
        const size_t line_length = strcspn(text, "\n");
        snprintf(line, sizeof line, "%.*s", (int)line_length, text);
        search->lines++;
        text += line_length + (text[line_length] == '\n');
        for (const char *at = line; *(at += strspn(at, separators)) && *at != '#';
             at += strlen(word)) {
            snprintf(word, sizeof word, "%.*s", (int)strcspn(at, separators), at);
            read_word(search, word, at, where, depth);
        }
    }
}

bool uncollected_find_cause(char *const command[], struct error *cause)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct segment)) {
        blame_file_limit(cause, "the shell or the scheduler");
        return true;
    }
    struct search search = {.cause = cause};
    for (; *command && !(search.found && strcmp(*command, ":") == 0); command++) {
        const char *last = search.previous[0];
        if (*last == '-' && last[strlen(last) - 1] == 'c') /* as in sh -ec */
            read_text(&search, *command, "the command", 0);
        else
            read_word(&search, *command, *command, "the command", 0);
    }
    return search.found;
}
