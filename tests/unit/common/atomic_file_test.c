#include "common/atomic_file.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/mpiwatch-atomic-XXXXXX";
static char name[NAME_MAX + 1];

static void enter_folder(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    memset(name, 'n', NAME_MAX);
    cr_assert_eq(atomic_file_write(name, 0640, "old", 3, ATOMIC_FILE_SYNC), 0);
}

static void leave_folder(void)
{
    unlink(name);
    rmdir(folder);
}

TestSuite(atomic_file, .init = enter_folder, .fini = leave_folder);

static void assert_only_file_holds(const char *expected)
{
    glob_t found;
    cr_assert(glob("*", 0, NULL, &found) == 0 && found.gl_pathc == 1);
    globfree(&found);
    char text[8] = "";
    FILE *file = fopen(name, "re");
    cr_assert(file && fgets(text, sizeof text, file));
    fclose(file);
    cr_assert_str_eq(text, expected);
}

Test(atomic_file, a_file_of_the_longest_name_is_replaced_with_its_mode)
{
    cr_assert_eq(atomic_file_write(name, 0604, "new", 3, 0), 0);
    assert_only_file_holds("new");
    struct stat status;
    cr_assert(stat(name, &status) == 0 && (status.st_mode & ACCESSPERMS) == 0604);
}

Test(atomic_file, a_failed_write_keeps_the_old_file_and_its_cause)
{
    struct atomic_file file;
    cr_assert(atomic_file_open(&file, name, 0600) == 0 && write(file.fd, "ne", 2) == 2);
    errno = EDQUOT;
    cr_assert(atomic_file_close(&file, false, ATOMIC_FILE_SYNC) == -1 && errno == EDQUOT);
    assert_only_file_holds("old");
}

Test(atomic_file, no_replace_refuses_a_name_that_is_taken)
{
    cr_assert(atomic_file_write(name, 0600, "new", 3, ATOMIC_FILE_NO_REPLACE) && errno == EEXIST);
    assert_only_file_holds("old");
    unlink(name);
    cr_assert_eq(atomic_file_write(name, 0600, "new", 3, ATOMIC_FILE_NO_REPLACE), 0);
    assert_only_file_holds("new");
}

/* A crash would leave an empty key in place, which nothing may then replace. */
Test(atomic_file, no_replace_never_gives_the_name_to_an_empty_file)
{
    unlink(name);
    const int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    struct atomic_file file;
    cr_assert(atomic_file_open(&file, name, 0600) == 0 && write(file.fd, "new", 3) == 3);
    cr_assert_geq(inotify_add_watch(watch, ".", IN_OPEN), 0);
    cr_assert_eq(atomic_file_close(&file, true, ATOMIC_FILE_NO_REPLACE), 0);
    char events[sizeof(struct inotify_event) + NAME_MAX + 1];
    cr_expect(read(watch, events, sizeof events) < 0 && errno == EAGAIN, "a file was opened");
    close(watch);
    assert_only_file_holds("new");
}
