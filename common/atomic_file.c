#include "common/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char suffix[] = ".unfinished-XXXXXX";

int atomic_file_open(struct atomic_file *file, const char *path, mode_t mode)
{
    *file = (struct atomic_file){.path = path, .fd = -1};
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const size_t kept = (size_t)(name - path) + strnlen(name, NAME_MAX - strlen(suffix));
    errno = ENAMETOOLONG;
    if (snprintf(file->temporary, PATH_MAX, "%.*s%s", (int)kept, path, suffix) < PATH_MAX)
        file->fd = mkostemp(file->temporary, O_CLOEXEC);
    if (file->fd < 0)
        return -1;
    (void)fchmod(file->fd, mode); /* some file systems have no modes */
    return 0;
}

/* A folder that cannot be read, or a file system that syncs none, is no failure. */
static bool sync_folder(struct atomic_file *file)
{
    const int fd = open(dirname(file->temporary), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return true;
    const bool synced = fsync(fd) == 0 || errno == EINVAL;
    close(fd);
    return synced;
}

/* NFS has no rename that refuses to replace, but link never replaces. On a file system without hard
 * links an empty file takes the name first, and a crash can leave that behind. */
static bool rename_without_replacing(const char *from, const char *to)
{
    if (link(from, to) == 0) {
        unlink(from);
        return true;
    }
    const int fd = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    if (close(fd) == 0 && rename(from, to) == 0)
        return true;
    const int cause = errno;
    unlink(to);
    errno = cause;
    return false;
}

int atomic_file_close(struct atomic_file *file, bool written, enum atomic_file_flags flags)
{
    if (file->fd < 0)
        return -1;
    written = written && (!(flags & ATOMIC_FILE_SYNC) || fsync(file->fd) == 0);
    written = close(file->fd) == 0 && written;
    file->fd = -1;
    if (written &&
        (flags & ATOMIC_FILE_NO_REPLACE ? rename_without_replacing(file->temporary, file->path)
                                        : rename(file->temporary, file->path) == 0)) {
        /* Only a file that replaced none can be taken back, so only its failure is reported. */
        if (!(flags & ATOMIC_FILE_SYNC) || sync_folder(file) || !(flags & ATOMIC_FILE_NO_REPLACE))
            return 0;
        unlink(file->path);
        return -1;
    }
    const int cause = errno;
    unlink(file->temporary);
    errno = cause;
    return -1;
}

int atomic_file_write(const char *path, mode_t mode, const void *content, size_t size,
                      enum atomic_file_flags flags)
{
    struct atomic_file file;
    if (atomic_file_open(&file, path, mode) != 0)
        return -1;
    errno = ENOSPC; /* a short write sets none */
    return atomic_file_close(&file, write(file.fd, content, size) == (ssize_t)size, flags);
}
