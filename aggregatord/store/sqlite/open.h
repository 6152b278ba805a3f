/* open.h - the ways to open a database. Each has checked the schema. */
#pragma once

#include "aggregatord/store/sqlite/database.h"
#include "aggregatord/store/sqlite/write_shim.h"

/* A database file with its one writer. It is created, or upgraded, if need be. */
struct owned_file;

enum file_owner {
    OWNER_DAEMON, /* in WAL mode, so that readers never hold up the writer */
    OWNER_IMPORT, /* a new file stays out of WAL mode, which is not safe on a network file system */
};

struct owned_file *owned_file_create(const char *path, enum file_owner owner, struct error *err);
/* Destroy its readers first. */
void owned_file_destroy(struct owned_file *file);

struct database *owned_file_writer(struct owned_file *file);
struct database *owned_file_open_reader(const struct owned_file *file, struct error *err);
/* A reader that may also checkpoint. */
struct database *owned_file_open_checkpointer(const struct owned_file *file,
                                              const struct write_shim *shim, struct error *err);

/* Lets owned_file_interrupt_readers fail the transactions that this reader has open at the time. */
void owned_file_register_reader(const struct owned_file *file, struct database *reader);
void owned_file_interrupt_readers(struct owned_file *file);

/* On the writer's thread. A transaction that would pass the limit fails as on a full disk. */
void owned_file_limit_wal(struct owned_file *file, uint64_t most_bytes);

enum file_role { FILE_DATABASE, FILE_WAL, FILE_INDEX };

uint64_t owned_file_bytes(const struct owned_file *file, enum file_role role);

/* Of the database and its side files. */
uint64_t database_files_bytes(const char *path);

/* Reads a file that this process does not own, and neither changes nor creates any file. */
struct database *open_read_only(const char *path, struct error *err);

/* An empty database with no name on any disk, so that nothing outlives the process. */
struct database *open_temporary(struct error *err);
