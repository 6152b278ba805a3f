/* backup.c - SQLite's own ways do not serve here. One long read transaction keeps the WAL from
 * being truncated, which pauses the writer, and sqlite3_backup starts over at each foreign commit.
 *
 * So we copy the file's pages, and follow the WAL meanwhile (https://sqlite.org/walformat.html).
 * Each step begins a read transaction, copies the new WAL frames, and only then ends the
 * transaction of the step before. No WAL frame is checkpointed, or overwritten, while a reader
 * older than it remains. Hence we see every one, and a page that was in none holds still in the
 * file.
 *
 * Closing a descriptor drops the process's POSIX locks on its file, so ours outlive SQLite's. */
#include "aggregatord/store/sqlite/backup.h"

#include "aggregatord/store/sqlite/open.h"
#include "common/clock.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WAL_INDEX_VERSION = 3007000, WAL_HEADER_BYTES = 32, AT_JOURNAL_VERSIONS = 18 };

struct index_header {
    uint32_t version;
    uint32_t unread[3];
    uint32_t frames; /* that are committed */
    uint32_t unread_too[3];
    uint64_t salt; /* changes when the WAL starts over */
    uint64_t checksum;
};

struct wal_index {
    struct index_header copies[2];
    uint32_t checkpointed_frames;
};

struct wal_frame {
    uint32_t page;             /* these two are big-endian */
    uint32_t pages_if_commits; /* the database's size, or 0 */
    uint64_t salt;
    uint64_t checksum;
};

struct backup {
    const char *name, *copy_name;
    int file_fd, wal_fd, index_fd, copy_fd;
    struct stat file_at_start;
    struct database *older, *next; /* there is no spare without a WAL */

    uint32_t page_bytes;
    uint32_t pages;      /* of the database, as of the latest frame */
    uint32_t file_pages; /* at the start; any later one comes through the WAL */
    uint32_t pages_passed;
    bool *was_in_wal; /* for each of the file's pages */
    uint64_t salt;
    uint32_t wal_frames_copied;
    uint8_t *page;
};

static int cannot_read(const struct backup *backup, struct error *err)
{
    return error_set(err, "cannot read %s: %s", backup->name, strerror(errno));
}

/* What lies past the end reads as zeros: the file may have shrunk, or not have grown yet. */
static int read_at(const struct backup *backup, int fd, void *bytes, size_t size, off_t offset,
                   struct error *err)
{
    memset(bytes, 0, size);
    for (size_t done = 0; done < size;) {
        const ssize_t got = pread(fd, (char *)bytes + done, size - done, offset + (off_t)done);
        if (got <= 0)
            return got == 0 ? 0 : cannot_read(backup, err);
        done += (size_t)got;
    }
    return 0;
}

static int cannot_write(const struct backup *backup, struct error *err)
{
    return error_set(err, "cannot write %s: %s", backup->copy_name, strerror(errno));
}

static int write_at(const struct backup *backup, const void *bytes, size_t size, off_t offset,
                    struct error *err)
{
    for (size_t done = 0; done < size;) {
        const ssize_t put =
            pwrite(backup->copy_fd, (const char *)bytes + done, size - done, offset + (off_t)done);
        if (put < 0)
            return cannot_write(backup, err);
        done += (size_t)put;
    }
    return 0;
}

static off_t bytes_of(const struct backup *backup, uint32_t pages)
{
    return (off_t)pages * backup->page_bytes;
}

/* The writer changes the WAL index without a lock, so it is read until two reads agree. */
static int read_index(const struct backup *backup, struct wal_index *index, struct error *err)
{
    enum { ATTEMPTS = 5000 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct index_header before;
        if (read_at(backup, backup->index_fd, &before, sizeof before, 0, err) != 0 ||
            read_at(backup, backup->index_fd, index, sizeof *index, 0, err) != 0 ||
            read_at(backup, backup->index_fd, index->copies, sizeof index->copies, 0, err) != 0)
            return -1;
        if (before.version == WAL_INDEX_VERSION &&
            memcmp(&before, &index->copies[0], sizeof before) == 0 &&
            memcmp(&before, &index->copies[1], sizeof before) == 0)
            return 0;
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
    }
    return error_set(err, "cannot make sense of %s-shm; try again", backup->name);
}

static int copy_wal_frame(struct backup *backup, uint32_t frame, struct error *err)
{
    struct wal_frame header;
    const off_t offset = WAL_HEADER_BYTES + frame * (off_t)(sizeof header + backup->page_bytes);
    if (read_at(backup, backup->wal_fd, backup->page, backup->page_bytes,
                offset + (off_t)sizeof header, err) != 0 ||
        read_at(backup, backup->wal_fd, &header, sizeof header, offset, err) != 0)
        return -1;
    if (header.salt != backup->salt || header.page == 0)
        return error_set(err, "%s-wal does not match its index; try again", backup->name);
    const uint32_t page = ntohl(header.page) - 1;
    if (page < backup->file_pages)
        backup->was_in_wal[page] = true;
    if (header.pages_if_commits)
        backup->pages = ntohl(header.pages_if_commits);
    return write_at(backup, backup->page, backup->page_bytes, bytes_of(backup, page), err);
}

static int64_t begin_reading(struct database *reader)
{
    database_begin_reading(reader);
    return database_integer(reader, "PRAGMA page_count", NULL, 0);
}

static int follow_wal(struct backup *backup, struct error *err)
{
    struct database *newer = backup->next;
    struct wal_index index;
    if (begin_reading(newer) == 0) {
        database_fail(newer, "it has no pages");
        return database_commit(newer, err);
    }
    if (read_index(backup, &index, err) != 0)
        return -1;
    if (index.copies->salt != backup->salt)
        backup->wal_frames_copied = 0;
    backup->salt = index.copies->salt;
    for (; backup->wal_frames_copied < index.copies->frames; backup->wal_frames_copied++)
        if (copy_wal_frame(backup, backup->wal_frames_copied, err) != 0)
            return -1;
    backup->next = backup->older;
    backup->older = newer;
    return database_commit(backup->next, err);
}

static int copy_pages(struct backup *backup, uint32_t most, struct error *err)
{
    const off_t start = bytes_of(backup, backup->pages_passed);
    for (; most > 0 && backup->pages_passed < backup->file_pages; most--, backup->pages_passed++) {
        const off_t offset = bytes_of(backup, backup->pages_passed);
        if (!backup->was_in_wal[backup->pages_passed] &&
            (read_at(backup, backup->file_fd, backup->page, backup->page_bytes, offset, err) != 0 ||
             write_at(backup, backup->page, backup->page_bytes, offset, err) != 0))
            return -1;
    }
    /* Only a hint. Gigabytes of unwritten pages would hold up the aggregator's own syncs. */
    sync_file_range(backup->copy_fd, start, bytes_of(backup, backup->pages_passed) - start,
                    SYNC_FILE_RANGE_WRITE);
    return 0;
}

/* With no WAL to begin with, no lock of ours keeps a daemon that starts from changing the file. */
static int check_unchanged(const struct backup *backup, struct error *err)
{
    struct stat now;
    if (fstat(backup->file_fd, &now) != 0)
        return cannot_read(backup, err);
    if (now.st_mtim.tv_sec != backup->file_at_start.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != backup->file_at_start.st_mtim.tv_nsec)
        return error_set(err, "an aggregator started on %s during the backup; try again",
                         backup->name);
    return 0;
}

static int finish(struct backup *backup, struct error *err)
{
    static const uint8_t rollback_journal[2] = {1, 1};
    if (database_commit(backup->older, err) != 0 ||
        (!backup->next && check_unchanged(backup, err) != 0))
        return -1;
    if (ftruncate(backup->copy_fd, bytes_of(backup, backup->pages)) != 0)
        return cannot_write(backup, err);
    return write_at(backup, rollback_journal, sizeof rollback_journal, AT_JOURNAL_VERSIONS, err);
}

enum backup_progress backup_step(struct backup *backup, uint32_t pages, struct error *err)
{
    if ((backup->next && follow_wal(backup, err) != 0) || copy_pages(backup, pages, err) != 0)
        return BACKUP_FAILED;
    if (backup->pages_passed < backup->file_pages)
        return BACKUP_UNFINISHED;
    return finish(backup, err) == 0 ? BACKUP_WHOLE : BACKUP_FAILED;
}

static int open_beside(const char *real_path, const char *suffix, int flags)
{
    char path[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s%s", real_path, suffix);
    return open(path, flags | O_CLOEXEC);
}

/* open_read_only's connection cannot move its read mark in the WAL index, so it would block the
 * writer's checkpoints. These connections can. */
static int start_following(struct backup *backup, const char *real_path, struct error *err)
{
    database_destroy(backup->older);
    backup->older = database_create(real_path, SQLITE_OPEN_READONLY, backup->name, err);
    backup->next =
        backup->older ? database_create(real_path, SQLITE_OPEN_READONLY, backup->name, err) : NULL;
    if (!backup->next)
        return -1;
    begin_reading(backup->older);
    backup->index_fd = open_beside(real_path, "-shm", O_RDWR);
    if (backup->index_fd < 0)
        return error_set(err, "cannot write %s-shm: %s; run this as root or as its owner",
                         backup->name, strerror(errno));
    /* The WAL is reopened under our read lock: a stopping daemon may have deleted the one opened
     * before. */
    close(backup->wal_fd);
    backup->wal_fd = open_beside(real_path, "-wal", O_RDONLY);
    if (backup->wal_fd < 0)
        return cannot_read(backup, err);
    struct wal_index index;
    if (read_index(backup, &index, err) != 0)
        return -1;
    backup->salt = index.copies->salt;
    backup->wal_frames_copied = index.checkpointed_frames < index.copies->frames
                                    ? index.checkpointed_frames
                                    : index.copies->frames;
    return 0;
}

static int open_source(struct backup *backup, struct error *err)
{
    char real_path[PATH_MAX];
    backup->file_fd = open(backup->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (backup->file_fd < 0 || fstat(backup->file_fd, &backup->file_at_start) != 0 ||
        !realpath(backup->name, real_path))
        return cannot_read(backup, err);
    backup->older = open_read_only(backup->name, err);
    if (!backup->older)
        return -1;
    backup->wal_fd = open_beside(real_path, "-wal", O_RDONLY);
    if (backup->wal_fd >= 0)
        return start_following(backup, real_path, err);
    if (errno != ENOENT)
        return cannot_read(backup, err);
    begin_reading(backup->older);
    return 0;
}

static int measure(struct backup *backup, struct error *err)
{
    backup->page_bytes = (uint32_t)database_integer(backup->older, "PRAGMA page_size", NULL, 0);
    backup->pages = (uint32_t)database_integer(backup->older, "PRAGMA page_count", NULL, 0);
    if (backup->page_bytes == 0 || backup->pages == 0) {
        database_fail(backup->older, "it has no pages");
        return database_commit(backup->older, err);
    }
    backup->file_pages = backup->pages;
    backup->was_in_wal = calloc(backup->file_pages, sizeof *backup->was_in_wal);
    backup->page = malloc(backup->page_bytes);
    return backup->was_in_wal && backup->page ? 0 : error_set(err, "out of memory");
}

struct backup *backup_create(const char *database, int copy_fd, const char *copy_name,
                             struct error *err)
{
    struct backup *backup = malloc(sizeof *backup);
    if (!backup) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *backup = (struct backup){.name = database,
                              .copy_name = copy_name,
                              .file_fd = -1,
                              .wal_fd = -1,
                              .index_fd = -1,
                              .copy_fd = copy_fd};
    if (open_source(backup, err) == 0 && measure(backup, err) == 0)
        return backup;
    backup_destroy(backup);
    return NULL;
}

void backup_destroy(struct backup *backup)
{
    if (!backup)
        return;
    database_destroy(backup->older);
    database_destroy(backup->next);
    const int fds[] = {backup->file_fd, backup->wal_fd, backup->index_fd};
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    free(backup->was_in_wal);
    free(backup->page);
    free(backup);
}
