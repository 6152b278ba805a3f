#include "agentd/rank/task_state.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As much as fits; empty on failure. */
static void read_start(const char *path, char *out, size_t size)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const ssize_t length = fd < 0 ? -1 : read(fd, out, size - 1);
    out[length > 0 ? length : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

static void read_of_task(const char *root, pid_t pid, const char *name, char *out, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/%d/%s", root, pid, name);
    read_start(path, out, size);
}

struct task_times task_times_of(const char *root, pid_t pid)
{
    char text[80], *rest;
    read_of_task(root, pid, "schedstat", text, sizeof text);
    const uint64_t running_ns = strtoull(text, &rest, 10);
    return (struct task_times){running_ns, strtoull(rest, NULL, 10)};
}

/* The kernel escapes any newline in the name, which comes first. */
char task_state(const char *root, pid_t pid)
{
    static const char label[] = "\nState:\t";
    char text[256];
    read_of_task(root, pid, "status", text, sizeof text);
    const char *line = strstr(text, label);
    return (char)(line ? line[sizeof label - 1] : '\0');
}

static bool cgroup_says(const char *root, const char *mount, const char *cgroup, const char *file,
                        const char *wanted)
{
    char path[PATH_MAX], text[64];
    if ((size_t)snprintf(path, sizeof path, "%s/sys/fs/cgroup%s%s/%s", root, mount, cgroup, file) >=
        sizeof path)
        return false;
    read_start(path, text, sizeof text);
    return strstr(text, wanted);
}

/* Both files also tell of a frozen ancestor. A root cannot be frozen, and a cgroup outside our
 * namespace has a path that leads out of the mount. */
static bool is_frozen_by(const char *root, const char *line)
{
    static const char v1[] = ":freezer:", v2[] = "::", events[] = "cgroup.events";
    const char *rest = strchr(line, ':'), *cgroup = strchr(line, '/');
    if (!rest || !cgroup || !cgroup[1] || strstr(cgroup, "/.."))
        return false;
    if (strncmp(rest, v1, sizeof v1 - 1) == 0)
        return cgroup_says(root, "/freezer", cgroup, "freezer.state", "FROZEN");
    return strncmp(rest, v2, sizeof v2 - 1) == 0 &&
           (cgroup_says(root, "", cgroup, events, "frozen 1") ||
            cgroup_says(root, "/unified", cgroup, events, "frozen 1"));
}

bool task_is_frozen(const char *root, pid_t pid)
{
    char text[4096], *rest;
    read_of_task(root, pid, "cgroup", text, sizeof text);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (is_frozen_by(root, line))
            return true;
    return false;
}
