/* silence.h - parts that stop reporting without a final record. A new record revives one. */
#pragma once

#include "aggregatord/store/sqlite/database.h"

/* The wall clock, which dates each part's last record. */
double silence_now_unix_s(void);

/* A live part last heard before the time returned has gone silent by `now_unix_s`. */
double silence_deadline(double now_unix_s);

void silence_sweep(struct database *database, double now_unix_s);
void silence_part(struct database *database, uint64_t part);

/* Restarts every live part's timeout, after a time in which we could not have heard it. */
void silence_restart(struct database *database, double now_unix_s);
