/* trace_import.h - the traces of a results folder, copied to a database's folder of traces. */
#pragma once

#include "aggregatord/store/sqlite/database.h"

/* Inside the transaction that has added the folder's records. A run whose trace grows is summed up
 * anew. A failure fails the transaction. Returns whether anything was copied. */
bool trace_import(struct database *database, const char *results_folder);
