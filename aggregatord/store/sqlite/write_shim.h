/* write_shim.h - the default VFS, with the writes to one of a connection's files diverted. */
#pragma once

#include "common/error.h"

#include <sqlite3.h>

/* Stands for xWrite. `plain` has the file's own methods. */
typedef int shim_writer(void *context, const sqlite3_io_methods *plain, sqlite3_file *file,
                        const void *bytes, int size, sqlite3_int64 offset);

struct write_shim;

/* `file_kind` is SQLITE_OPEN_MAIN_DB or SQLITE_OPEN_WAL. */
struct write_shim *write_shim_create(int file_kind, shim_writer *writer, void *context,
                                     struct error *err);
/* Close its connection first. */
void write_shim_destroy(struct write_shim *shim);

/* The parameter of the URI for one connection to open its database with. */
const char *write_shim_query(const struct write_shim *shim);
