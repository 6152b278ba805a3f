#include "agentd/base/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int sysfs_join(const char *folder, const char *relative, char out[PATH_MAX])
{
    return snprintf(out, PATH_MAX, "%s/%s", folder, relative) < PATH_MAX ? 0 : -1;
}

int sysfs_read_text(const char *folder, const char *attribute, char *out, size_t size)
{
    char path[PATH_MAX];
    if (sysfs_join(folder, attribute, path) != 0)
        return -1;
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return -1;
    ssize_t length = read(fd, out, size - 1);
    close(fd);
    if (length < 0)
        return -1;
    while (length > 0 && isspace((unsigned char)out[length - 1]))
        length--;
    out[length] = '\0';
    return 0;
}

int sysfs_read_count(const char *folder, const char *attribute, uint64_t *count)
{
    char text[64];
    if (sysfs_read_text(folder, attribute, text, sizeof text) != 0 ||
        !isdigit((unsigned char)*text))
        return -1;
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return (*end && *end != '@') || errno ? -1 : 0;
}

bool sysfs_has(const char *folder, const char *pattern)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(entries)) && fnmatch(pattern, entry->d_name, 0) != 0)
        continue;
    closedir(entries);
    return entry != NULL;
}

bool sysfs_contains(const char *folder, const char *attribute, const char *wanted)
{
    char text[256];
    return sysfs_read_text(folder, attribute, text, sizeof text) == 0 && strstr(text, wanted);
}

void sysfs_visit(const char *folder, const char *relative, sysfs_visitor *visit, void *context)
{
    char parent[PATH_MAX], path[PATH_MAX];
    DIR *entries = sysfs_join(folder, relative, parent) == 0 ? opendir(parent) : NULL;
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (entry->d_name[0] != '.' && sysfs_join(parent, entry->d_name, path) == 0)
            visit(context, entry->d_name, path);
    closedir(entries);
}
