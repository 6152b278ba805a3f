/* output_file.c - a full disk or a signal must cost neither the last output nor leave half of the
 * new one, so it replaces the old one atomically. A slip such as `-o runs.db` is refused. */
#include "client/aggctl/views/output_file.h"

#include "common/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

struct destination {
    bool is_stream;
    mode_t mode;
    char file[PATH_MAX];
};

struct writing {
    int (*print)(FILE *out, const void *context);
    const void *context;
};

static int refuse(const char *path, struct error *err)
{
    return error_set(err, "cannot write %s: %s", path, strerror(errno));
}

bool output_file_starts_with(const char *path, const char *text)
{
    char start[64] = "";
    FILE *file = fopen(path, "re");
    const bool read = file && fgets(start, sizeof start, file);
    if (file)
        fclose(file);
    return read && strncasecmp(start, text, strlen(text)) == 0;
}

sigset_t output_hold_signals(void)
{
    signal(SIGXFSZ, SIG_IGN);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

void output_release_signals(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

bool output_is_interrupted(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU};
    sigset_t pending;
    sigpending(&pending);
    struct sigaction action;
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (sigismember(&pending, endings[i]) && sigaction(endings[i], NULL, &action) == 0 &&
            action.sa_handler != SIG_IGN)
            return true;
    return false;
}

static mode_t usual_mode(void)
{
    const mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

static int find_destination(struct destination *destination, const char *path,
                            const struct output_kind *kind, struct error *err)
{
    *destination = (struct destination){.is_stream = strcmp(path, "-") == 0, .mode = usual_mode()};
    if (destination->is_stream)
        return 0;
    struct stat old;
    if (stat(path, &old) != 0) {
        if (errno != ENOENT)
            return refuse(path, err);
        if (lstat(path, &old) == 0)
            return error_set(err, "cannot write %s: it is a link that leads nowhere", path);
        if (path[strlen(path) - 1] == '/')
            return refuse(path, err);
        snprintf(destination->file, sizeof destination->file, "%s", path);
    } else if (S_ISDIR(old.st_mode)) {
        return error_set(err, "%s is a folder; name a file, such as %s", path, kind->example);
    } else if (!S_ISREG(old.st_mode)) {
        destination->is_stream = true;
        return 0;
    } else if (access(path, W_OK) != 0 || !realpath(path, destination->file)) {
        return refuse(path, err);
    } else if (old.st_size > 0 && !kind->is_in(destination->file)) {
        return error_set(err, "%s exists and is not %s; remove it, or name another file", path,
                         kind->name);
    } else {
        destination->mode = old.st_mode & ACCESSPERMS;
    }
    return access(dirname(strdupa(destination->file)), W_OK | X_OK) == 0 ? 0 : refuse(path, err);
}

int output_file_check(const char *path, const struct output_kind *kind, struct error *err)
{
    struct destination destination;
    return find_destination(&destination, path, kind, err);
}

/* Takes the descriptor. After a failure, errno has the cause. */
static int print_to(int descriptor, const struct writing *writing)
{
    FILE *out = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!out) {
        if (descriptor >= 0)
            close(descriptor);
        return -1;
    }
    const bool done =
        writing->print(out, writing->context) == 0 && fflush(out) == 0 && !ferror(out);
    const int cause = errno;
    if (fclose(out) != 0)
        return -1;
    errno = cause;
    return done ? 0 : -1;
}

static int replace(const struct destination *destination, const struct writing *writing)
{
    struct atomic_file file;
    if (atomic_file_open(&file, destination->file, destination->mode) != 0)
        return -1;
    return atomic_file_close(&file, print_to(dup(file.fd), writing) == 0, ATOMIC_FILE_SYNC);
}

int output_file_write(const char *path, const struct output_kind *kind,
                      int (*print)(FILE *out, const void *context), const void *context,
                      struct error *err)
{
    const struct writing writing = {print, context};
    struct destination destination;
    if (find_destination(&destination, path, kind, err) != 0)
        return -1;
    if (destination.is_stream) {
        const int descriptor =
            strcmp(path, "-") == 0 ? dup(STDOUT_FILENO) : open(path, O_WRONLY | O_CLOEXEC);
        return print_to(descriptor, &writing) == 0 ? 0 : refuse(path, err);
    }
    const sigset_t before = output_hold_signals();
    const int result = replace(&destination, &writing) == 0 ? 0 : refuse(path, err);
    output_release_signals(&before);
    return result;
}
