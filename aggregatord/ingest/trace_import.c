/* trace_import.c - root may import another user's folder, whose files may be links to anything. So
 * a symbolic link is passed over, and only whole frames of the part itself are copied. */
#include "aggregatord/ingest/trace_import.h"

#include "aggregatord/store/runs/finished_run.h"
#include "aggregatord/store/traces/stored_trace.h"
#include "aggregatord/store/traces/trace_folder.h"
#include "aggregatord/store/traces/trace_scan.h"
#include "common/atomic_file.h"
#include "common/log.h"
#include "proto/trace_file.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct copy {
    uint64_t part;
    int fd;
    uint64_t size;
};

static int copy_frame(void *context, const struct frame *frame, uint64_t offset, struct error *err)
{
    struct copy *copy = context;
    (void)offset;
    if (frame->header.kind != FRAME_TRACE || frame->header.part != copy->part)
        return 0;
    copy->size += frame->size;
    errno = ENOSPC; /* a short write sets none */
    return write(copy->fd, frame->bytes, frame->size) == (ssize_t)frame->size
               ? 0
               : error_set(err, "%s", strerror(errno));
}

/* Files that root imports are given to the daemon's user, who must be able to read and delete
 * them. */
static int give_to_owner(const struct database *database, const char *path)
{
    struct stat status;
    return geteuid() == 0 && stat(database_name(database), &status) == 0
               ? lchown(path, status.st_uid, status.st_gid)
               : 0;
}

/* Returns 1 if the stored file has grown. */
static int copy_part(const struct database *database, uint64_t part, int from_fd, uint64_t size,
                     struct error *err)
{
    const uint64_t stored_size = stored_trace_part_bytes(database, part);
    if (size <= stored_size)
        return 0;
    const char *folder = database_traces(database)->folder;
    char path[sizeof(struct database_traces) + sizeof(struct trace_file_name)];
    snprintf(path, sizeof path, "%s/%s", folder, trace_file_name(part).text);
    struct atomic_file file;
    if ((mkdir(folder, TRACE_FOLDER_MODE) != 0 && errno != EEXIST) ||
        give_to_owner(database, folder) != 0 || atomic_file_open(&file, path, TRACE_FILE_MODE) != 0)
        return error_set(err, "%s", strerror(errno));
    struct copy copy = {part, file.fd, 0};
    const int result =
        results_file_scan(from_fd, size, copy_frame, &copy, &(struct results_scan){0}, err);
    if (result != 0 || copy.size <= stored_size) {
        atomic_file_close(&file, false, 0);
        return result;
    }
    return atomic_file_close(&file, give_to_owner(database, file.temporary) == 0,
                             ATOMIC_FILE_SYNC) == 0
               ? 1
               : error_set(err, "%s", strerror(errno));
}

static bool import_part(struct database *database, const char *results_folder, uint64_t part)
{
    const int64_t run_id = trace_folder_owner(database, part, NULL).run_id;
    if (!run_id)
        return false;
    struct error err;
    uint64_t size;
    const int fd = trace_scan_open_no_link(results_folder, part, &size, &err);
    if (fd < 0 && errno == ELOOP) {
        log_line("%s/%s is a symbolic link, so that trace is not imported", results_folder,
                 trace_file_name(part).text);
        return false;
    }
    const int result = fd < 0 ? -1 : copy_part(database, part, fd, size, &err);
    if (fd >= 0 && result < 0)
        error_describe(&err, "cannot copy a trace to %s: %s", database_traces(database)->folder,
                       err.text);
    if (fd >= 0)
        close(fd);
    if (result < 0)
        database_fail(database, err.text);
    if (result > 0)
        finished_run_invalidate(database, run_id);
    return result > 0;
}

bool trace_import(struct database *database, const char *results_folder)
{
    bool copied = false;
    DIR *files = opendir(results_folder);
    for (const struct dirent *file; files && (file = readdir(files));) {
        uint64_t part;
        if (trace_file_is_named(file->d_name, &part))
            copied |= import_part(database, results_folder, part);
    }
    if (files)
        closedir(files);
    return copied;
}
