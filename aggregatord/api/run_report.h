/* run_report.h - a run's report, from what the store still has of it. */
#pragma once

#include "aggregatord/analysis/views/report.h"
#include "aggregatord/store/runs/catalog.h"

/* As report_build, for a checked request. REPORT_NO_MATCH also refuses what has been thinned out.
 * It refreshes the entry. It may restart the read transaction, so read from the database whatever
 * else the answer needs before calling it. */
enum report_status run_report_build(const struct reader *reader, struct catalog_entry *entry,
                                    const struct report_request *request, json_t **report,
                                    struct error *err);
