#include "aggregatord/store/sqlite/write_shim.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VFS_KEY "vfs="

struct write_shim {
    sqlite3_vfs vfs; /* first, so that its address is the shim's */
    sqlite3_io_methods methods;
    sqlite3_vfs *plain_vfs;
    const sqlite3_io_methods *plain_methods;
    int file_kind;
    shim_writer *writer;
    void *context;
    char query[32];
};

static int divert(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    const struct write_shim *shim =
        (const void *)((const char *)file->pMethods - offsetof(struct write_shim, methods));
    return shim->writer(shim->context, shim->plain_methods, file, bytes, size, offset);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                     int *granted)
{
    struct write_shim *shim = (struct write_shim *)vfs;
    const int code = shim->plain_vfs->xOpen(shim->plain_vfs, name, file, flags, granted);
    if (code == SQLITE_OK && (flags & shim->file_kind)) {
        shim->plain_methods = file->pMethods;
        shim->methods = *file->pMethods;
        shim->methods.xWrite = divert;
        file->pMethods = &shim->methods;
    }
    return code;
}

struct write_shim *write_shim_create(int file_kind, shim_writer *writer, void *context,
                                     struct error *err)
{
    sqlite3_vfs *plain = sqlite3_vfs_find(NULL);
    struct write_shim *shim = plain ? malloc(sizeof *shim) : NULL;
    if (shim) {
        *shim = (struct write_shim){.vfs = *plain,
                                    .plain_vfs = plain,
                                    .file_kind = file_kind,
                                    .writer = writer,
                                    .context = context};
        snprintf(shim->query, sizeof shim->query, VFS_KEY "shim-%p", (void *)shim);
        shim->vfs.zName = shim->query + strlen(VFS_KEY);
        shim->vfs.xOpen = open_file;
        if (sqlite3_vfs_register(&shim->vfs, 0) == SQLITE_OK)
            return shim;
    }
    free(shim);
    error_describe(err, "out of memory");
    return NULL;
}

void write_shim_destroy(struct write_shim *shim)
{
    if (shim)
        sqlite3_vfs_unregister(&shim->vfs);
    free(shim);
}

const char *write_shim_query(const struct write_shim *shim)
{
    return shim->query;
}
