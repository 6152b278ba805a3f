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

struct shelf {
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

static int lock(struct shelf *shelf, struct error *err)
{
    if (path_make_folder(shelf->folder, 0700, err) != 0)
        return error_set(err, "%s; choose another --spool", err->text);
    shelf->folder_fd = open(shelf->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (shelf->folder_fd < 0 || faccessat(shelf->folder_fd, ".", W_OK | X_OK, AT_EACCESS) != 0)
        return error_set(err, "cannot write to %s: %s; choose another --spool", shelf->folder,
                         strerror(errno));
    if (flock(shelf->folder_fd, LOCK_EX | LOCK_NB) == 0)
        return 0;
    return error_set(err, "cannot lock %s: %s; give each agent its own --spool", shelf->folder,
                     errno == EWOULDBLOCK ? "another agent is using it" : strerror(errno));
}

struct shelf *shelf_create(const char *folder, struct error *err)
{
    struct shelf *shelf = malloc(sizeof *shelf);
    if (!shelf) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *shelf = (struct shelf){.folder = folder, .folder_fd = -1};
    if (lock(shelf, err) == 0)
        return shelf;
    shelf_destroy(shelf);
    return NULL;
}

void shelf_destroy(struct shelf *shelf)
{
    if (!shelf)
        return;
    if (shelf->folder_fd >= 0)
        close(shelf->folder_fd);
    free(shelf->bytes);
    free(shelf);
}

static int is_ours(const struct dirent *entry)
{
    return strcmp(entry->d_name, name_of(number_of(entry->d_name)).text) == 0;
}

int shelf_list(struct shelf *shelf, int (*visit)(void *context, uint64_t number, struct error *err),
               void *context, struct error *err)
{
    struct dirent **entries;
    const int count = scandirat(shelf->folder_fd, ".", &entries, is_ours, alphasort);
    if (count < 0)
        return error_set(err, "cannot read %s: %s", shelf->folder, strerror(errno));
    int result = 0;
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = visit(context, number_of(entries[i]->d_name), err);
        free(entries[i]);
    }
    free(entries);
    return result;
}

int shelf_put(struct shelf *shelf, uint64_t number, const struct frame *frame, struct error *err)
{
    const int fd = openat(shelf->folder_fd, name_of(number).text,
                          O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0) {
        errno = ENOSPC; /* a short write sets none */
        const bool whole = write(fd, frame->bytes, frame->size) == (ssize_t)frame->size;
        if (close(fd) == 0 && whole)
            return 0;
    }
    error_describe(err, "cannot write to %s: %s", shelf->folder, strerror(errno));
    if (fd >= 0)
        shelf_remove(shelf, number);
    return -1;
}

static ssize_t read_file(struct shelf *shelf, int fd, uint64_t *age_ns)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return -1;
    *age_ns = saturating_between((uint64_t)file.st_mtime * NS_PER_S, clock_ns(CLOCK_REALTIME));
    const size_t size = min_u64((size_t)file.st_size, FRAME_HEADER_BYTES + LIMIT_PAYLOAD_BYTES);
    free(shelf->bytes);
    shelf->bytes = malloc(size + 1);
    return shelf->bytes ? read(fd, shelf->bytes, size) : -1;
}

enum shelf_status shelf_get(struct shelf *shelf, uint64_t number, struct frame *frame,
                            uint64_t *age_ns, struct error *err)
{
    const int fd = openat(shelf->folder_fd, name_of(number).text, O_RDONLY | O_CLOEXEC);
    const ssize_t size = fd < 0 ? -1 : read_file(shelf, fd, age_ns);
    const int cause = errno;
    if (fd >= 0)
        close(fd);
    if (size < 0) {
        error_describe(err, "cannot read a file in %s: %s", shelf->folder, strerror(cause));
        return cause == EMFILE || cause == ENFILE || cause == ENOMEM ? SHELF_TRY_LATER
                                                                     : SHELF_DAMAGED;
    }
    error_describe(err, "it is not one whole record");
    if (frame_parse(shelf->bytes, (size_t)size, frame, err) == FRAME_WHOLE &&
        frame_is_record(frame->header.kind))
        return SHELF_WHOLE;
    error_describe(err, "a file in %s is damaged: %s", shelf->folder, err->text);
    return SHELF_DAMAGED;
}

void shelf_remove(struct shelf *shelf, uint64_t number)
{
    /* One that stays is sent again after a restart, which changes nothing. */
    unlinkat(shelf->folder_fd, name_of(number).text, 0);
}
