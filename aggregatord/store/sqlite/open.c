/* open.c - what can go wrong around a database's files:
 * - Closing any descriptor of a file drops the process's POSIX locks on it, SQLite's among them.
 *   So ours are closed before SQLite opens the file, or after it has closed it.
 * - On NFS, flock would collide with SQLite's locks. The owner locks a byte that SQLite does not.
 * - A plain read-only connection to a WAL database creates -wal and -shm files and leaves them. */
#include "aggregatord/store/sqlite/open.h"

#include "aggregatord/store/sqlite/schema.h"
#include "common/path.h"

#include <errno.h>
#include <event2/http.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WRITER_SETTINGS "PRAGMA secure_delete = OFF; PRAGMA cache_size = -32768;"

enum { FILE_MODE = 0640, FOLDER_MODE = 0750 };

static const char *const suffixes[] = {
    [FILE_DATABASE] = "", [FILE_WAL] = "-wal", [FILE_INDEX] = "-shm"};

struct owned_file {
    char path[PATH_MAX];
    int fd;
    struct write_shim *wal_limit;
    uint64_t most_wal_bytes;
    struct database *writer;
    atomic_uint reader_interrupts;
};

struct side_path {
    char text[PATH_MAX + 8];
};

static struct side_path side_path(const char *path, const char *suffix)
{
    struct side_path side;
    snprintf(side.text, sizeof side.text, "%s%s", path, suffix);
    return side;
}

static struct database *open_uri(const char *real_path, const char *query, int flags,
                                 const char *name, struct error *err)
{
    char *escaped = evhttp_uriencode(real_path, -1, 0);
    char *uri = escaped ? sqlite3_mprintf("file:%s?%s", escaped, query) : NULL;
    struct database *database = uri ? database_create(uri, flags, name, err) : NULL;
    if (!uri)
        error_describe(err, "out of memory");
    sqlite3_free(uri);
    free(escaped);
    struct database_traces traces = {0};
    snprintf(traces.folder, sizeof traces.folder, "%s-traces", real_path);
    if (database)
        database_set_traces(database, &traces);
    return database;
}

/* Returns the database, which may be NULL, or destroys it if schema_check refuses it. */
static struct database *checked(struct database *database, enum schema_need need, struct error *err)
{
    if (database && schema_check(database, need, err) == 0)
        return database;
    database_destroy(database);
    return NULL;
}

/* Reads the header that https://sqlite.org/fileformat.html describes. */
static int read_header(int fd, const char *path, bool *is_wal, struct error *err)
{
    static const char magic[] = "SQLite format 3";
    enum { AT_READ_VERSION = 19, WAL_VERSION = 2 };
    char header[AT_READ_VERSION + 1] = {0};
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(err, "%s is not a regular file", path);
    const ssize_t size = pread(fd, header, sizeof header, 0);
    if (size < 0)
        return error_set(err, "cannot read %s: %s", path, strerror(errno));
    if (size > 0 && memcmp(header, magic, sizeof magic) != 0)
        return error_set(err, "%s is not an mpiwatch database or results folder", path);
    *is_wal = header[AT_READ_VERSION] == WAL_VERSION;
    return 0;
}

static const char *read_only_query(const char *real_path, bool is_wal)
{
    if (!is_wal)
        return "";
    enum { WAL_HEADER_BYTES = 32 };
    struct stat wal;
    if (stat(side_path(real_path, "-wal").text, &wal) != 0)
        return "immutable=1"; /* its daemon stopped cleanly */
    /* A kill can leave a header with no frame, which readonly_shm retries until it gives up. */
    if (wal.st_size == WAL_HEADER_BYTES)
        return "immutable=1";
    if (access(side_path(real_path, "-shm").text, F_OK) == 0)
        return "readonly_shm=1"; /* its daemon is running, or was killed */
    return "vfs=unix-none";      /* a copy: we index the WAL in our own memory */
}

static struct database *open_unchanged(const char *path, bool is_wal, enum schema_need need,
                                       struct error *err)
{
    char real_path[PATH_MAX];
    if (!realpath(path, real_path)) {
        error_describe(err, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    const char *query = read_only_query(real_path, is_wal);
    struct database *database = open_uri(real_path, query, SQLITE_OPEN_READONLY, path, err);
    if (database && strcmp(query, "vfs=unix-none") == 0)
        database_script(database, "PRAGMA locking_mode = EXCLUSIVE");
    return checked(database, need, err);
}

struct database *open_read_only(const char *path, struct error *err)
{
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        error_describe(err, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    bool is_wal;
    const int result = read_header(fd, path, &is_wal, err);
    close(fd);
    return result == 0 ? open_unchanged(path, is_wal, SCHEMA_READABLE, err) : NULL;
}

struct database *open_temporary(struct error *err)
{
    struct database *database =
        database_create("", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
                        "the temporary database in $TMPDIR or /var/tmp", err);
    if (!database)
        return NULL;
    database_script(database, WRITER_SETTINGS "PRAGMA journal_mode = MEMORY");
    if (schema_upgrade(database, err) == 0)
        return database;
    database_destroy(database);
    return NULL;
}

static int take_ownership(struct owned_file *file, const char *path, struct error *err)
{
    if (snprintf(file->path, sizeof file->path, "%s", path) >= (int)sizeof file->path)
        return error_set(err, "the path %.80s... is too long", path);
    if (path_make_folder(dirname(file->path), FOLDER_MODE, err) != 0)
        return -1;
    file->fd = open(path, O_RDWR | O_CREAT | O_NONBLOCK | O_CLOEXEC, FILE_MODE);
    if (file->fd < 0 || !realpath(path, file->path))
        return error_set(err, "cannot write the database %s: %s", path, strerror(errno));
    const struct flock first_byte = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
    if (fcntl(file->fd, F_OFD_SETLK, &first_byte) == 0)
        return 0;
    if (errno == EAGAIN || errno == EACCES)
        return error_set(err,
                         "%s is in use by an aggregator or an import; stop that first, "
                         "or name another database",
                         path);
    return error_set(err, "cannot lock %s: %s; put the database on a local disk", path,
                     strerror(errno));
}

/* A writer checkpoints when it closes, so a file that we may refuse is first checked read-only. */
static int check_before_writing(const struct owned_file *file, const char *path, struct error *err)
{
    bool is_wal;
    if (read_header(file->fd, path, &is_wal, err) != 0)
        return -1;
    if (!is_wal)
        return 0;
    struct database *database = open_unchanged(path, is_wal, SCHEMA_UPGRADABLE, err);
    const int result = database ? 0 : -1;
    database_destroy(database);
    return result;
}

static int hide_from_others(const struct owned_file *file, struct error *err)
{
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        const struct side_path side = side_path(file->path, suffixes[i]);
        struct stat status;
        if (stat(side.text, &status) == 0 && (status.st_mode & S_IRWXO) &&
            chmod(side.text, status.st_mode & (S_IRWXU | S_IRWXG)) != 0)
            return error_set(err, "cannot close %s to other users: %s", side.text, strerror(errno));
    }
    return 0;
}

/* SQLite has no setting for a hard limit on a WAL. */
static int write_within(void *context, const sqlite3_io_methods *plain, sqlite3_file *wal,
                        const void *bytes, int size, sqlite3_int64 offset)
{
    const struct owned_file *file = context;
    if ((uint64_t)(offset + size) > file->most_wal_bytes)
        return SQLITE_FULL;
    return plain->xWrite(wal, bytes, size, offset);
}

static int open_writer(struct owned_file *file, const char *path, enum file_owner owner,
                       struct error *err)
{
    file->most_wal_bytes = UINT64_MAX;
    file->wal_limit = write_shim_create(SQLITE_OPEN_WAL, write_within, file, err);
    if (!file->wal_limit)
        return -1;
    file->writer =
        open_uri(file->path, write_shim_query(file->wal_limit), SQLITE_OPEN_READWRITE, path, err);
    if (!file->writer || schema_check(file->writer, SCHEMA_UPGRADABLE, err) != 0 ||
        (owner == OWNER_DAEMON && hide_from_others(file, err) != 0))
        return -1;
    database_script(file->writer, WRITER_SETTINGS "PRAGMA synchronous = FULL");
    if (owner == OWNER_DAEMON)
        database_script(file->writer, "PRAGMA temp_store = MEMORY");
    if (schema_upgrade(file->writer, err) != 0)
        return -1;
    /* The read creates the side files, which tell open_read_only that the database may change. */
    if (owner == OWNER_DAEMON) {
        database_script(file->writer, "PRAGMA journal_mode = WAL; PRAGMA user_version");
        database_watch_wal(file->writer);
    }
    return database_commit(file->writer, err);
}

struct owned_file *owned_file_create(const char *path, enum file_owner owner, struct error *err)
{
    struct owned_file *file = calloc(1, sizeof *file);
    if (!file) {
        error_describe(err, "out of memory");
        return NULL;
    }
    file->fd = -1;
    if (take_ownership(file, path, err) == 0 && check_before_writing(file, path, err) == 0 &&
        open_writer(file, path, owner, err) == 0)
        return file;
    owned_file_destroy(file);
    return NULL;
}

void owned_file_destroy(struct owned_file *file)
{
    if (!file)
        return;
    database_destroy(file->writer);
    write_shim_destroy(file->wal_limit);
    if (file->fd >= 0)
        close(file->fd);
    free(file);
}

struct database *owned_file_writer(struct owned_file *file)
{
    return file->writer;
}

struct database *owned_file_open_reader(const struct owned_file *file, struct error *err)
{
    return checked(open_uri(file->path, "", SQLITE_OPEN_READONLY, file->path, err), SCHEMA_READABLE,
                   err);
}

struct database *owned_file_open_checkpointer(const struct owned_file *file,
                                              const struct write_shim *shim, struct error *err)
{
    return checked(
        open_uri(file->path, write_shim_query(shim), SQLITE_OPEN_READWRITE, file->path, err),
        SCHEMA_READABLE, err);
}

void owned_file_register_reader(const struct owned_file *file, struct database *reader)
{
    database_watch_interrupts(reader, &file->reader_interrupts);
}

void owned_file_interrupt_readers(struct owned_file *file)
{
    file->reader_interrupts++;
}

void owned_file_limit_wal(struct owned_file *file, uint64_t most_bytes)
{
    file->most_wal_bytes = most_bytes;
}

static uint64_t bytes_of(const char *real_path, enum file_role role)
{
    struct stat status;
    return stat(side_path(real_path, suffixes[role]).text, &status) == 0 ? (uint64_t)status.st_size
                                                                         : 0;
}

uint64_t owned_file_bytes(const struct owned_file *file, enum file_role role)
{
    return bytes_of(file->path, role);
}

uint64_t database_files_bytes(const char *path)
{
    char real_path[PATH_MAX];
    if (!realpath(path, real_path))
        return 0;
    return bytes_of(real_path, FILE_DATABASE) + bytes_of(real_path, FILE_WAL) +
           bytes_of(real_path, FILE_INDEX);
}
