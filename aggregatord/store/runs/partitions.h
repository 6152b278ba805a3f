/* partitions.h - core-seconds by partition, since the database was made. The sums never fall. */
#pragma once

#include "aggregatord/store/sqlite/database.h"

/* Users can set a partition's name, so partitions past this many share one row. */
enum { PARTITIONS_MOST = 200 };

/* After a run's figures have been written: adds what they have gained since the last time. */
void partitions_credit(struct database *database, int64_t run_id);
