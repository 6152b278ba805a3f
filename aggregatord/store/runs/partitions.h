/* partitions.h - core-seconds by partition. A sum never falls while its name has a row. */
#pragma once

#include "aggregatord/store/sqlite/database.h"

/* Users can set a partition's name, so past this many the least used share one row. */
enum { PARTITIONS_MOST = 200 };

/* After a run's figures have been written: adds what they have gained since the last time. */
void partitions_credit(struct database *database, int64_t run_id);
