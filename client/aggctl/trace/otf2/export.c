/* export.c - the archive is made in a folder beside its place, and then changes places with the
 * old one. Readers start from the .otf2 file, so the old one goes first and the new one comes last.
 */
#include "client/aggctl/trace/otf2/export.h"

#include "client/aggctl/trace/otf2/archive.h"
#include "client/aggctl/views/output_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* libotf2 cannot take every name, so the archive gets its own only when it is moved. */
#define NEW_NAME "new"
#define OLD_NAME "old"

enum piece { ANCHOR, DEFINITIONS, EVENTS, PIECE_COUNT };

static const char *const suffixes[PIECE_COUNT] = {".otf2", ".def", ""};

struct file_name {
    char text[PATH_MAX + 32];
};

static struct file_name piece_of(const char *path, enum piece piece)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%.*s%s", (int)(strlen(path) - strlen(suffixes[ANCHOR])),
             path, suffixes[piece]);
    return name;
}

static struct file_name piece_in(const char *folder, const char *stem, enum piece piece)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%.*s/%s%s", PATH_MAX, folder, stem, suffixes[piece]);
    return name;
}

static bool is_our_anchor(const char *path)
{
    static const char creator[] = "\0" OTF2_CREATOR " ";
    char start[256];
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    const ssize_t size = fd < 0 ? -1 : read(fd, start, sizeof start);
    if (fd >= 0)
        close(fd);
    return size > 0 && memmem(start, (size_t)size, "OTF2", 4) &&
           memmem(start, (size_t)size, creator, sizeof creator - 1);
}

static bool holds_only_events(const char *path)
{
    DIR *folder = opendir(path);
    bool only = folder != NULL;
    for (const struct dirent *entry; only && (entry = readdir(folder));) {
        const char *name = entry->d_name, *rest = name + strspn(name, "0123456789");
        only = rest == name ? strcmp(name, ".") == 0 || strcmp(name, "..") == 0
                            : strcmp(rest, ".evt") == 0 || strcmp(rest, ".def") == 0;
    }
    if (folder)
        closedir(folder);
    return only;
}

int otf2_export_check(const char *path, struct error *err)
{
    struct file_name copy = piece_of(path, ANCHOR);
    if (strcmp(basename(copy.text), suffixes[ANCHOR]) == 0)
        return error_set(err, "%s has no name before .otf2; try run.otf2", path);
    const bool replaces = is_our_anchor(path);
    for (enum piece piece = 0; piece < PIECE_COUNT; piece++) {
        const struct file_name name = piece_of(path, piece);
        struct stat old;
        if (lstat(name.text, &old) != 0) {
            if (errno != ENOENT)
                return error_set(err, "cannot write %s: %s", name.text, strerror(errno));
        } else if (!replaces ||
                   !(piece == EVENTS ? S_ISDIR(old.st_mode) && holds_only_events(name.text)
                                     : S_ISREG(old.st_mode))) {
            return error_set(err,
                             "%s exists and is not part of an earlier export; remove it, or "
                             "name another archive than %s",
                             name.text, path);
        } else if (access(name.text, W_OK) != 0) {
            return error_set(err, "cannot write %s: %s", name.text, strerror(errno));
        }
    }
    if (access(dirname(copy.text), W_OK | X_OK) != 0)
        return error_set(err, "cannot write %s: %s", path, strerror(errno));
    return 0;
}

/* After a failure it undoes what it has done. */
static int change_places(const char *path, const char *folder, struct error *err)
{
    struct move {
        struct file_name from, to;
    } moves[2 * PIECE_COUNT];
    size_t count = 0;
    for (enum piece piece = 0; piece < PIECE_COUNT; piece++)
        if (access(piece_of(path, piece).text, F_OK) == 0)
            moves[count++] =
                (struct move){piece_of(path, piece), piece_in(folder, OLD_NAME, piece)};
    for (enum piece piece = PIECE_COUNT; piece-- > 0;)
        moves[count++] = (struct move){piece_in(folder, NEW_NAME, piece), piece_of(path, piece)};
    size_t done = 0;
    while (done < count && rename(moves[done].from.text, moves[done].to.text) == 0)
        done++;
    if (done == count)
        return 0;
    error_describe(err, "cannot write %s: %s", path, strerror(errno));
    while (done-- > 0)
        (void)rename(moves[done].to.text, moves[done].from.text);
    return -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    (void)remove(path);
    return 0;
}

static int replace(const char *path, struct traced_run *run, struct error *err)
{
    struct file_name folder = piece_in(dirname(strdupa(path)), "otf2.unfinished-XXXXXX", EVENTS);
    if (!mkdtemp(folder.text))
        return error_set(err, "cannot write %s: %s", path, strerror(errno));
    int result = otf2_write_archive(run, folder.text, NEW_NAME, err);
    if (result != 0)
        error_describe(err, "cannot write %s: %s", path, err->text);
    else if ((result = otf2_export_check(path, err)) == 0)
        result = change_places(path, folder.text, err);
    nftw(folder.text, remove_entry, PIECE_COUNT, FTW_DEPTH | FTW_PHYS);
    return result;
}

int otf2_export(const char *path, struct traced_run *run, struct error *err)
{
    const sigset_t before = output_hold_signals();
    const int result = replace(path, run, err);
    output_release_signals(&before);
    return result;
}
