#include "common/path.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int make_one(const char *path, mode_t mode, struct error *err)
{
    if (mkdir(path, mode) == 0)
        return 0;
    const int cause = errno;
    struct stat status;
    if (stat(path, &status) != 0) {
        errno = cause;
        return error_set(err, "cannot create the folder %s: %s", path, strerror(cause));
    }
    return S_ISDIR(status.st_mode) ? 0 : error_set(err, "%s is not a folder", path);
}

int path_make_folder(const char *path, mode_t mode, struct error *err)
{
    char parent[PATH_MAX];
    if (snprintf(parent, sizeof parent, "%s", path) >= (int)sizeof parent)
        return error_set(err, "the path %.80s... is too long", path);
    for (char *slash = strchr(parent, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (slash == parent || slash[strspn(slash, "/")] == '\0')
            continue;
        *slash = '\0';
        if (make_one(parent, 0777, err) != 0)
            return -1;
        *slash = '/';
    }
    return make_one(path, mode, err);
}

int path_installed(const char *relative, char out[PATH_MAX], struct error *err)
{
    char self[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return error_set(err, "cannot find where mpiwatch is installed: /proc/self/exe: %s",
                         strerror(errno));
    const char *prefix = dirname(dirname(self));
    if (snprintf(out, PATH_MAX, "%s/%s", strcmp(prefix, "/") ? prefix : "", relative) >= PATH_MAX)
        return error_set(err, "the path %.80s... is too long", out);
    if (access(out, F_OK) != 0)
        return error_set(err, "%s: %s; the installation is incomplete", out, strerror(errno));
    return 0;
}

bool path_is_file(const char *path, int access_mode, char out[PATH_MAX])
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, access_mode) == 0 &&
           snprintf(out, PATH_MAX, "%s", path) < PATH_MAX;
}

bool path_find_program(const char *name, char out[PATH_MAX])
{
    if (strchr(name, '/'))
        return path_is_file(name, X_OK, out);
    for (const char *folders = getenv("PATH"); folders; folders = strchr(folders, ':')) {
        folders += *folders == ':';
        const int length = (int)strcspn(folders, ":");
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%.*s%s%s", length, folders, length ? "/" : "", name) <
                PATH_MAX &&
            path_is_file(path, X_OK, out))
            return true;
    }
    return false;
}
