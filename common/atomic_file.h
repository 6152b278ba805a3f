/* atomic_file.h - write a temporary file and rename it, so that a reader, a crash or a full disk
 * finds the old file or the new one, whole. After a failure errno has the cause. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

enum atomic_file_flags {
    ATOMIC_FILE_SYNC = 1,       /* the file survives a loss of power */
    ATOMIC_FILE_NO_REPLACE = 2, /* EEXIST if the path exists */
};

struct atomic_file {
    const char *path;
    int fd;                   /* of the temporary file; -1 if there is none */
    char temporary[PATH_MAX]; /* PATH.unfinished-XXXXXX */
};

/* `path` must last until the file is closed. The umask does not apply to `mode`. */
int atomic_file_open(struct atomic_file *file, const char *path, mode_t mode);

/* Renames the file if it was `written`, and otherwise deletes it and fails with errno unchanged. */
int atomic_file_close(struct atomic_file *file, bool written, enum atomic_file_flags flags);

/* Opens, writes and closes, for content that is in memory. */
int atomic_file_write(const char *path, mode_t mode, const void *content, size_t size,
                      enum atomic_file_flags flags);
