#include "aggregatord/store/retention/space.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <unistd.h>

static const struct shares shares = {.database_bytes = 8000000, .wal_bytes = 1000000};

static char folder[] = "/tmp/mpiwatch-space-XXXXXX";
static struct owned_file *file;
static struct checkpoint *checkpoint;
static struct error err;

static void open_store(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    file = owned_file_create("runs.db", OWNER_DAEMON, &err);
    checkpoint = file ? checkpoint_create(file, &err) : NULL;
    cr_assert(checkpoint && space_prepare(file, checkpoint, &shares, false, &err) == 0, "%s",
              err.text);
}

static void remove_store(void)
{
    checkpoint_destroy(checkpoint);
    owned_file_destroy(file);
    cr_assert(unlink("runs.db") == 0 && rmdir(folder) == 0);
}

static int write_bytes(int64_t bytes)
{
    struct database *database = owned_file_writer(file);
    database_begin_writing(database);
    database_run(database, "INSERT INTO ticks (frame) VALUES (zeroblob(?1))",
                 VALUES(INTEGER(bytes)));
    return database_commit(database, &err);
}

Test(space, no_transaction_takes_the_wal_past_its_share, .init = open_store, .fini = remove_store)
{
    cr_assert_eq(write_bytes(3000000), -1);
    cr_assert(database_was_full(owned_file_writer(file)));
    cr_assert_leq(owned_file_bytes(file, FILE_WAL), shares.wal_bytes);
    cr_assert_eq(space_prepare(file, checkpoint, &shares, false, &err), 0, "%s", err.text);
    cr_assert_eq(write_bytes(900000), 0, "%s", err.text);
}

Test(space, our_own_reader_is_interrupted_for_the_wal, .init = open_store, .fini = remove_store)
{
    static const char count[] = "SELECT count(*) FROM ticks";
    struct database *reader = owned_file_open_reader(file, &err);
    cr_assert(reader, "%s", err.text);
    owned_file_register_reader(file, reader);
    database_begin_reading(reader);
    cr_assert_eq(database_integer(reader, count, NULL, -1), 0);
    cr_assert_eq(write_bytes(600000), 0, "%s", err.text);
    cr_assert_eq(space_prepare(file, checkpoint, &shares, false, &err), -1);

    cr_assert_eq(database_integer(reader, count, NULL, -1), -1);
    cr_assert_eq(database_commit(reader, &err), -1);
    cr_assert_eq(space_prepare(file, checkpoint, &shares, true, &err), 0, "%s", err.text);
    cr_assert_eq(owned_file_bytes(file, FILE_WAL), 0);
    database_begin_reading(reader);
    cr_assert_eq(database_integer(reader, count, NULL, -1), 1);
    cr_assert_eq(database_commit(reader, &err), 0);
    database_destroy(reader);
}

Test(space, no_commit_checkpoints_what_a_long_reader_held_back, .init = open_store,
     .fini = remove_store)
{
    static const struct shares large = {.database_bytes = 100000000, .wal_bytes = 100000000};
    struct database *reader = owned_file_open_reader(file, &err);
    cr_assert(reader, "%s", err.text);
    database_begin_reading(reader);
    cr_assert_eq(database_integer(reader, "SELECT count(*) FROM ticks", NULL, -1), 0);
    cr_assert_eq(space_prepare(file, checkpoint, &large, false, &err), 0, "%s", err.text);
    cr_assert_eq(write_bytes(35000000), 0, "%s", err.text);
    cr_assert_eq(space_prepare(file, checkpoint, &large, false, &err), 0, "%s", err.text);
    checkpoint_await(checkpoint);
    cr_assert_eq(database_commit(reader, &err), 0);

    cr_assert_eq(write_bytes(1), 0, "%s", err.text);
    cr_assert_lt(owned_file_bytes(file, FILE_DATABASE), 1000000);
    while (database_wal_frames(owned_file_writer(file)) > 0 && usleep(1000) == 0)
        cr_assert_eq(space_prepare(file, checkpoint, &large, false, &err), 0, "%s", err.text);
    cr_assert_gt(owned_file_bytes(file, FILE_DATABASE), 35000000);
    cr_assert_eq(write_bytes(0), 0, "%s", err.text);
    cr_assert_leq(owned_file_bytes(file, FILE_WAL), large.wal_bytes / 4);
    cr_assert_eq(database_integer(reader, "SELECT sum(length(frame)) FROM ticks", NULL, -1),
                 35000001);
    database_destroy(reader);
}
