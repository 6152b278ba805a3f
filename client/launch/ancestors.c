#include "client/launch/ancestors.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Wrapper scripts, debuggers and our own launcher may stand between a rank and its daemon. */
enum { MAX_ANCESTORS = 16 };

static int open_file(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static size_t read_start(pid_t pid, const char *name, char *out, size_t size)
{
    memset(out, 0, size);
    const int fd = open_file(pid, name);
    if (fd < 0)
        return 0;
    const ssize_t length = read(fd, out, size - 2);
    close(fd);
    return length > 0 ? (size_t)length : 0;
}

size_t ancestor_arguments(pid_t pid, char *out, size_t size)
{
    return read_start(pid, "cmdline", out, size);
}

/* The /proc of another PID namespace knows us by another number, but not our parent. */
static pid_t parent_of(pid_t pid)
{
    if (pid == getpid())
        return getppid();
    char stat[256];
    read_start(pid, "stat", stat, sizeof stat);
    const char *name_end = strrchr(stat, ')'); /* "PID (NAME) STATE PARENT ..." */
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

pid_t ancestor_find(pid_t below, const char *const names[])
{
    pid_t pid = parent_of(below);
    for (uint32_t level = 0; level < MAX_ANCESTORS && pid > 0; level++, pid = parent_of(pid)) {
        char program[PATH_MAX];
        ancestor_arguments(pid, program, sizeof program);
        for (const char *const *name = names; *name; name++)
            if (strncmp(basename(program), *name, strlen(*name)) == 0)
                return pid;
    }
    return 0;
}

static bool read_variable(int fd, const char *name, char *out, size_t size)
{
    const size_t name_length = strlen(name);
    size_t column = 0;
    bool matches = true;
    char chunk[2048];
    for (ssize_t length; (length = read(fd, chunk, sizeof chunk)) > 0;) {
        for (const char *next = chunk; next < chunk + length; next++) {
            if (matches && column > name_length) {
                const size_t at = column - name_length - 1;
                out[at] = (char)(at + 1 < size ? *next : '\0');
                if (!out[at])
                    return true;
            } else if (matches) {
                matches = *next == (column < name_length ? name[column] : '=');
            }
            column = *next ? column + 1 : 0;
            matches = matches || !*next;
        }
    }
    return false;
}

bool ancestor_variable(pid_t pid, const char *name, char *out, size_t size)
{
    const int fd = open_file(pid, "environ");
    if (fd < 0)
        return false;
    const bool found = read_variable(fd, name, out, size);
    close(fd);
    return found;
}
