#include "client/launch/shared_folder.h"

#include "common/text.h"
#include "proto/frame.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    OPEN_ATTEMPTS = 4,
    TRIAL_BYTES = 4096, /* more than a file system keeps in an inode */
    NODE_PART_BYTES = 128,
};

int shared_folder_open(struct collection *collection, struct error *err)
{
    for (uint32_t attempt = 1; collection_open_folder(collection, err) != 0; attempt++)
        if (errno != ENOENT || attempt == OPEN_ATTEMPTS)
            return -1;
    return 0;
}

bool shared_folder_lacks_room(int cause)
{
    return cause == ENOSPC || cause == EDQUOT;
}

/* Returns an errno, or 0. On NFS only close reports a full quota. */
static int try_write(const char *folder)
{
    static const char trial[TRIAL_BYTES];
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/.room-XXXXXX", folder);
    const int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return errno;
    unlink(path);
    struct sigaction usual;
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &usual);
    const int cause = write(fd, trial, sizeof trial) < 0 ? errno : 0;
    sigaction(SIGXFSZ, &usual, NULL);
    return close(fd) != 0 ? errno : cause;
}

bool shared_folder_is_full(const struct collection *collection, struct error *err)
{
    const int cause = try_write(collection->folder);
    if (!shared_folder_lacks_room(cause))
        return false;
    error_describe(err,
                   "cannot write to %s: %s. The job is not affected, but its results may stop "
                   "short; free some space, or choose another folder with --dir",
                   collection_short_folder(collection), strerror(cause));
    return true;
}

/* A private agent names its file NODE-ID.mpw. */
enum file_origin shared_folder_origin(const char *file_name)
{
    const char *suffix = strrchr(file_name, '.');
    const char *id = strrchr(file_name, '-');
    if (!suffix || !id || strcmp(suffix, FRAME_FILE_SUFFIX) != 0)
        return FILE_NOT_RESULTS;
    struct utsname system = {0};
    uname(&system);
    char node[NODE_PART_BYTES];
    const size_t length = strlen(text_to_file_name(system.nodename, node, sizeof node));
    const bool is_own = (size_t)(id - file_name) == length && memcmp(file_name, node, length) == 0;
    return is_own ? FILE_OF_THIS_NODE : FILE_OF_OTHER_NODE;
}

bool shared_folder_has_other_nodes(const struct collection *collection)
{
    DIR *files = opendir(collection->folder);
    if (!files)
        return false;
    bool found = false;
    for (const struct dirent *file; !found && (file = readdir(files));)
        found = shared_folder_origin(file->d_name) == FILE_OF_OTHER_NODE;
    closedir(files);
    return found;
}
