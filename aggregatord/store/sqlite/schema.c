#include "aggregatord/store/sqlite/schema.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const migrations[] = {
#include <migrations.inc>
};

enum {
    SCHEMA_VERSION = sizeof migrations / sizeof *migrations,
    APPLICATION_ID = 0x4d505744, /* "MPWD" */
};

int schema_check(struct database *database, enum schema_need need, struct error *err)
{
    database_begin_reading(database);
    const int64_t application = database_integer(database, "PRAGMA application_id", NULL, 0);
    const int64_t version = database_integer(database, "PRAGMA user_version", NULL, 0);
    const int64_t tables =
        database_integer(database, "SELECT count(*) FROM sqlite_master", NULL, 0);
    if (database_commit(database, err) != 0)
        return -1;
    const char *name = database_name(database);
    if (application == 0 && version == 0 && tables == 0)
        return need == SCHEMA_UPGRADABLE ? 0 : error_set(err, "%s holds no results", name);
    if (application != APPLICATION_ID || version < 1)
        return error_set(err, "%s is another program's SQLite database; name one of mpiwatch's",
                         name);
    if (version > SCHEMA_VERSION)
        return error_set(err,
                         "%s has schema version %" PRId64
                         ", and mpiwatch %s has version %d; use a newer mpiwatch",
                         name, version, MPIWATCH_VERSION, SCHEMA_VERSION);
    return 0;
}

int schema_upgrade(struct database *database, struct error *err)
{
    const int64_t version = database_integer(database, "PRAGMA user_version", NULL, 0);
    /* auto_vacuum can be set only on a new database. */
    if (version == 0)
        database_script(database, "PRAGMA auto_vacuum = INCREMENTAL");
    if (version < SCHEMA_VERSION) {
        database_begin_writing(database);
        for (int64_t done = version; done < SCHEMA_VERSION; done++)
            database_script(database, migrations[done]);
        char stamp[96];
        snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d",
                 APPLICATION_ID, SCHEMA_VERSION);
        database_script(database, stamp);
    }
    return database_commit(database, err);
}
