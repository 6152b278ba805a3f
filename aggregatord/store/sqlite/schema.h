/* schema.h - the migrations of schema/. A database's version is how many of them it has had. */
#pragma once

#include "aggregatord/store/sqlite/database.h"

enum schema_need {
    SCHEMA_READABLE,   /* every version has the tables that reports are made from */
    SCHEMA_UPGRADABLE, /* to write: an empty database will do too */
};

/* Only reads. Refuses another program's database, or one of a newer version. */
int schema_check(struct database *database, enum schema_need need, struct error *err);

int schema_upgrade(struct database *database, struct error *err);
