#include "agentd/deliver/spool_files.h"

#include "common/clock.h"
#include "common/path.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

struct spool_files {
    const char *folder;
    int folder_fd;
    uint8_t *bytes;
};

struct file_name {
    char text[32];
};

static struct file_name name_of(uint64_t number)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 FRAME_FILE_SUFFIX, number);
    return name;
}

static uint64_t number_of(const char *name)
{
    return strtoull(name, NULL, 16);
}

static int lock(struct spool_files *files, struct error *err)
{
    if (path_make_folder(files->folder, 0700, err) != 0)
        return error_set(err, "%s; choose another --spool", err->text);
    files->folder_fd = open(files->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (files->folder_fd < 0 || faccessat(files->folder_fd, ".", W_OK | X_OK, AT_EACCESS) != 0)
        return error_set(err, "cannot write to %s: %s; choose another --spool", files->folder,
                         strerror(errno));
    if (flock(files->folder_fd, LOCK_EX | LOCK_NB) == 0)
        return 0;
    return error_set(err, "cannot lock %s: %s; give each agent its own --spool", files->folder,
                     errno == EWOULDBLOCK ? "another agent is using it" : strerror(errno));
}

struct spool_files *spool_files_create(const char *folder, struct error *err)
{
    struct spool_files *files = malloc(sizeof *files);
    if (!files) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *files = (struct spool_files){.folder = folder, .folder_fd = -1};
    if (lock(files, err) == 0)
        return files;
    spool_files_destroy(files);
    return NULL;
}

void spool_files_destroy(struct spool_files *files)
{
    if (!files)
        return;
    if (files->folder_fd >= 0)
        close(files->folder_fd);
    free(files->bytes);
    free(files);
}

static int is_ours(const struct dirent *entry)
{
    return strcmp(entry->d_name, name_of(number_of(entry->d_name)).text) == 0;
}

int spool_files_list(struct spool_files *files,
                     int (*visit)(void *context, uint64_t number, struct error *err), void *context,
                     struct error *err)
{
    struct dirent **entries;
    const int count = scandirat(files->folder_fd, ".", &entries, is_ours, alphasort);
    if (count < 0)
        return error_set(err, "cannot read %s: %s", files->folder, strerror(errno));
    int result = 0;
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = visit(context, number_of(entries[i]->d_name), err);
        free(entries[i]);
    }
    free(entries);
    return result;
}

int spool_files_put(struct spool_files *files, uint64_t number, const struct frame *frame,
                    struct error *err)
{
    const int fd = openat(files->folder_fd, name_of(number).text,
                          O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0) {
        errno = ENOSPC; /* a short write sets none */
        const bool whole = write(fd, frame->bytes, frame->size) == (ssize_t)frame->size;
        if (close(fd) == 0 && whole)
            return 0;
    }
    error_describe(err, "cannot write to %s: %s", files->folder, strerror(errno));
    if (fd >= 0)
        spool_files_remove(files, number);
    return -1;
}

static ssize_t read_file(struct spool_files *files, int fd, uint64_t *age_ns)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return -1;
    *age_ns = saturating_between((uint64_t)file.st_mtime * NS_PER_S, clock_ns(CLOCK_REALTIME));
    const size_t size = min_u64((size_t)file.st_size, FRAME_HEADER_BYTES + LIMIT_PAYLOAD_BYTES);
    free(files->bytes);
    files->bytes = malloc(size + 1);
    return files->bytes ? read(fd, files->bytes, size) : -1;
}

enum spool_files_status spool_files_get(struct spool_files *files, uint64_t number,
                                        struct frame *frame, uint64_t *age_ns, struct error *err)
{
    const int fd = openat(files->folder_fd, name_of(number).text, O_RDONLY | O_CLOEXEC);
    const ssize_t size = fd < 0 ? -1 : read_file(files, fd, age_ns);
    const int cause = errno;
    if (fd >= 0)
        close(fd);
    if (size < 0) {
        error_describe(err, "cannot read a file in %s: %s", files->folder, strerror(cause));
        return cause == EMFILE || cause == ENFILE || cause == ENOMEM ? SPOOL_FILES_TRY_LATER
                                                                     : SPOOL_FILES_DAMAGED;
    }
    error_describe(err, "it is not one whole record");
    if (frame_parse(files->bytes, (size_t)size, frame, err) == FRAME_WHOLE &&
        frame_is_record(frame->header.kind))
        return SPOOL_FILES_WHOLE;
    error_describe(err, "a file in %s is damaged: %s", files->folder, err->text);
    return SPOOL_FILES_DAMAGED;
}

void spool_files_remove(struct spool_files *files, uint64_t number)
{
    /* A file that cannot be deleted is sent again after a restart, and the aggregator ignores
     * it. */
    unlinkat(files->folder_fd, name_of(number).text, 0);
}
