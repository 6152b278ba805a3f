#include "aggregatord/store/sqlite/backup.h"
#include "aggregatord/store/sqlite/open.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECKSUM "SELECT count(*) + sum(id * length(body) * unicode(hex(body))) FROM ballast"

enum { STEP_PAGES = 4, STEPS_TO_MAKE_WAY = 3 };

static char folder[] = "/tmp/mpiwatch-backup-XXXXXX";
static struct error err;
static struct owned_file *file;
static struct database *writer;
static int copy_fd;

static void change(const char *sql, unsigned first, unsigned second)
{
    database_run(writer, sql, VALUES(INTEGER(first), INTEGER(second)));
    cr_assert_eq(database_commit(writer, &err), 0, "%s", err.text);
}

static void open_writer(void)
{
    file = owned_file_create("runs.db", OWNER_DAEMON, &err);
    cr_assert(file, "%s", err.text);
    writer = owned_file_writer(file);
    database_script(writer, "PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 20");
}

static void set_up(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    open_writer();
    database_script(writer, "CREATE TABLE ballast (id INTEGER PRIMARY KEY, body BLOB)");
    copy_fd = open("copy.db", O_RDWR | O_CREAT, 0600);
    cr_assert_geq(copy_fd, 0);
}

static void tear_down(void)
{
    owned_file_destroy(file);
    close(copy_fd);
    const char *const names[] = {"copy.db", "runs.db", "runs.db-wal", "runs.db-shm"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        unlink(names[i]);
    rmdir(folder);
}

TestSuite(backup, .init = set_up, .fini = tear_down);

static void add_row(unsigned *seed)
{
    change("REPLACE INTO ballast VALUES (?1, randomblob(?2))", rand_r(seed) % 300,
           1 + rand_r(seed) % 9000);
}

static void change_at_random(unsigned *seed)
{
    const int choice = rand_r(seed) % 16;
    if (choice == 0)
        change("DELETE FROM ballast WHERE id BETWEEN ?1 AND ?1 + ?2", rand_r(seed) % 300, 12);
    else if (choice == 1)
        database_script(writer, "PRAGMA incremental_vacuum");
    else if (choice == 2)
        database_script(writer, "PRAGMA wal_checkpoint(PASSIVE)");
    else if (choice == 3)
        database_truncate_wal(writer, 0);
    else if (choice == 4) /* leaves frames in the WAL that were never committed */
        database_script(writer, "PRAGMA cache_size = 1; BEGIN; UPDATE ballast SET body = "
                                "randomblob(9000) WHERE id % 16 = 0; ROLLBACK");
    else
        add_row(seed);
}

static void check_copy(void)
{
    struct database *copy = open_read_only("copy.db", &err);
    cr_assert(copy, "%s", err.text);
    sqlite3_stmt *verdict = database_query(copy, "PRAGMA integrity_check", NULL);
    cr_assert(database_next(copy, verdict));
    cr_assert_str_eq((const char *)sqlite3_column_text(verdict, 0), "ok");
    cr_assert_eq(database_integer(copy, CHECKSUM, NULL, -1),
                 database_integer(writer, CHECKSUM, NULL, -2));
    database_destroy(copy);
}

static struct backup *start(unsigned *seed)
{
    for (int row = 0; row < 200; row++)
        add_row(seed);
    cr_assert_eq(ftruncate(copy_fd, 0), 0);
    struct backup *backup = backup_create("runs.db", copy_fd, "copy.db", &err);
    cr_assert(backup, "%s", err.text);
    return backup;
}

Test(backup, the_copy_is_the_database_at_the_last_step_whatever_happens_between_steps)
{
    for (unsigned round = 0; round < 12; round++) {
        unsigned seed = round;
        struct backup *backup = start(&seed);
        enum backup_progress progress = BACKUP_UNFINISHED;
        while (progress == BACKUP_UNFINISHED) {
            for (int changes = rand_r(&seed) % 8 - 4; changes > 0; changes--)
                change_at_random(&seed);
            progress = backup_step(backup, STEP_PAGES, &err);
        }
        cr_assert_eq(progress, BACKUP_WHOLE, "round %u: %s", round, err.text);
        backup_destroy(backup);
        check_copy();
    }
}

Test(backup, the_writer_can_always_truncate_its_wal_within_a_few_steps)
{
    unsigned seed = 1;
    struct backup *backup = start(&seed);
    for (int round = 0; round < 20; round++) {
        add_row(&seed);
        int steps = 0;
        for (; !database_truncate_wal(writer, 0); steps++) {
            cr_assert_lt(steps, STEPS_TO_MAKE_WAY);
            cr_assert_eq(backup_step(backup, 1, &err), BACKUP_UNFINISHED, "%s", err.text);
        }
        cr_assert_gt(steps, 0, "a frame was dropped before the backup had seen it");
        cr_assert_eq(owned_file_bytes(file, FILE_WAL), 0);
    }
    cr_assert_eq(backup_step(backup, UINT32_MAX, &err), BACKUP_WHOLE);
    backup_destroy(backup);
    check_copy();
}

Test(backup, a_daemon_that_starts_meanwhile_is_noticed)
{
    owned_file_destroy(file);
    cr_assert_eq(utimensat(AT_FDCWD, "runs.db", (struct timespec[2]){{1, 0}, {1, 0}}, 0), 0);
    struct backup *backup = backup_create("runs.db", copy_fd, "copy.db", &err);
    cr_assert(backup, "%s", err.text);
    open_writer();
    add_row(&(unsigned){1});
    cr_assert(database_truncate_wal(writer, 0));
    cr_assert_eq(backup_step(backup, UINT32_MAX, &err), BACKUP_FAILED);
    cr_assert(strstr(err.text, "started on runs.db during the backup"), "%s", err.text);
    backup_destroy(backup);
}
