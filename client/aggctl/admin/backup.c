/* backup.c - aggctl backup: an atomic copy of the aggregator's database. */
#include "aggregatord/offline.h"
#include "client/aggctl/command.h"
#include "client/aggctl/text/csv.h"
#include "client/aggctl/text/format.h"
#include "client/aggctl/text/prose.h"
#include "common/atomic_file.h"
#include "common/config.h"
#include "common/sentence.h"
#include "common/units.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { COPY_MODE = 0600, SPARED_BYTES = 256 * 1024 * 1024 };

struct copy {
    const char *database, *path;
    int64_t runs, bytes;
};

/* For the signal handler. */
static struct atomic_file unfinished;

static void abandon(int number)
{
    unlink(unfinished.temporary);
    signal(number, SIG_DFL);
    raise(number);
}

static void handle_signals(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (signal(endings[i], abandon) == SIG_IGN)
            signal(endings[i], SIG_IGN);
    signal(SIGTSTP, SIG_IGN); /* a suspended backup would pause the aggregator's storing */
    signal(SIGXFSZ, SIG_IGN);
}

static int cannot_write(const struct copy *copy, struct error *err)
{
    if (errno == EEXIST)
        return error_set(err, "%s exists, and a backup replaces nothing; name a new file",
                         copy->path);
    return error_set(err, "cannot write %s: %s", copy->path, strerror(errno));
}

/* SQLite would take a file with such a name for part of the database next to it. */
static int check_name(const struct copy *copy, struct error *err)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    struct stat status;
    if (stat(copy->path, &status) == 0 && S_ISDIR(status.st_mode))
        return error_set(err, "%s is a folder; name a new file in it", copy->path);
    errno = lstat(copy->path, &status) == 0 ? EEXIST : errno;
    if (errno != ENOENT)
        return cannot_write(copy, err);
    const char *ending = strrchr(copy->path, '-');
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        char side[PATH_MAX + 16];
        snprintf(side, sizeof side, "%s%s", copy->path, suffixes[i]);
        if (ending && strcmp(ending, suffixes[i]) == 0)
            return error_set(err, "a name that ends in %s is SQLite's own; choose another", ending);
        if (access(side, F_OK) == 0)
            return error_set(err, "%s is left from another database; choose another name", side);
    }
    return 0;
}

/* On the database's own disk, the aggregator must still have room to write. */
static int check_room(const struct copy *copy, struct error *err)
{
    struct stat database, folder;
    struct statvfs disk;
    const char *folder_path = dirname(strdupa(copy->path));
    if (stat(copy->database, &database) != 0)
        return error_set(err, "cannot read %s: %s; %s", copy->database, strerror(errno),
                         errno == EACCES ? "run this as root or as the aggregator's user"
                                         : "run this on the aggregator's machine, or give --db");
    if (S_ISDIR(database.st_mode))
        return error_set(err, "%s is a folder; copy results with cp, or use 'aggctl import'",
                         copy->database);
    if (stat(folder_path, &folder) != 0 || statvfs(folder_path, &disk) != 0)
        return cannot_write(copy, err);
    uint64_t needed = offline_database_bytes(copy->database);
    if (folder.st_dev == database.st_dev)
        needed += needed < SPARED_BYTES ? needed : SPARED_BYTES;
    const uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (disk.f_blocks > 0 && room < needed)
        return error_set(err, "%s needs %s, and its disk has %s free; make room, or use another",
                         copy->path, units_size((double)needed).text,
                         units_size((double)room).text);
    return 0;
}

static int fill_copy(struct copy *copy, struct error *err)
{
    if (offline_backup(copy->database, unfinished.fd, copy->path, err) != 0)
        return -1;
    copy->bytes = lseek(unfinished.fd, 0, SEEK_END);
    if (fsync(unfinished.fd) != 0)
        return cannot_write(copy, err);
    if (offline_verify_backup(unfinished.temporary, &copy->runs, err) != 0)
        return error_set(err, "the copy of %s is damaged, so that may be too: %s", copy->database,
                         err->text);
    return 0;
}

static int make_copy(struct copy *copy, struct error *err)
{
    if (check_name(copy, err) != 0 || check_room(copy, err) != 0)
        return -1;
    handle_signals();
    if (atomic_file_open(&unfinished, copy->path, COPY_MODE) != 0)
        return cannot_write(copy, err);
    const bool filled = fill_copy(copy, err) == 0;
    if (atomic_file_close(&unfinished, filled, ATOMIC_FILE_SYNC | ATOMIC_FILE_NO_REPLACE) == 0)
        return 0;
    return filled ? cannot_write(copy, err) : -1;
}

static int print_outcome(const struct copy *copy, enum format format, struct error *err)
{
    static const struct column columns[] = {{.key = "runs"}, {.key = "bytes"}, {0}};
    if (format == FORMAT_TEXT) {
        struct prose line = {""};
        prose_append(&line, "Backed up %s to %s: %s run%s, %s.", copy->database, copy->path,
                     units_count((uint64_t)copy->runs).text, plural((uint64_t)copy->runs),
                     units_size((double)copy->bytes).text);
        prose_print(stdout, "", line.text);
        return 0;
    }
    return format_print_row(
        stdout, columns,
        json_pack("{sI sI}", "runs", (json_int_t)copy->runs, "bytes", (json_int_t)copy->bytes),
        format, err);
}

static enum exit_status back_up(const char *database, const char *configuration, const char *path,
                                enum format format, struct error *err)
{
    struct copy copy = {database ? database : AGGREGATOR_DEFAULT_DATABASE, path, 0, 0};
    const struct option_spec keys[] = {
        {.name = "db", .type = OPTION_TEXT, .target = &copy.database}, {0}};
    struct config *config = NULL;
    if (!database) {
        config = config_create_for_some(configuration ? configuration : AGGREGATOR_DEFAULT_CONFIG,
                                        configuration != NULL, keys, err);
        if (!config)
            return EXIT_USAGE;
    }
    const bool done = make_copy(&copy, err) == 0 && print_outcome(&copy, format, err) == 0;
    config_destroy(config);
    return done ? EXIT_DONE : EXIT_FAILED;
}

enum exit_status command_backup(int argc, char **argv, struct error *err)
{
    const char *database = NULL;
    const char *configuration = NULL;
    const char *format_name = NULL;
    const struct option_spec options[] = {
        {"db", OPTION_TEXT, &database, "FILE",
         "the database (default: 'db' in the configuration, else\n" AGGREGATOR_DEFAULT_DATABASE ")",
         0},
        {"from", OPTION_TEXT, &database, "FILE", "the same as --db", 0},
        {"config", OPTION_TEXT, &configuration, "FILE",
         "the aggregator's configuration\n(default " AGGREGATOR_DEFAULT_CONFIG ")", 0},
        format_option(&format_name),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl backup",
        .operands = "FILE",
        .about = "Copies the aggregator's database to a new file, while the aggregator carries on.",
        .example = "aggctl backup /srv/backups/runs-$(date +%F).db",
        .options = options,
    };
    enum exit_status status;
    enum format format;
    const int first = options_parse(&spec, argc, argv, &status);
    if (first < 0)
        return status;
    if (first != argc - 1 || !*argv[first]) {
        error_describe(err, "name one new file, as in '%s'", spec.example);
        return EXIT_USAGE;
    }
    if (format_parse(format_name, &format, err) != 0)
        return EXIT_USAGE;
    return back_up(database, configuration, argv[first], format, err);
}
