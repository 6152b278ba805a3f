/* report.h - the document of /v1/query in docs/reference/api.md, but for what only the store knows:
 * run, runs, run_list, run_list_left_out, started_unix_s and coverage.collected_bytes. */
#pragma once

#include "aggregatord/analysis/model/run.h"

#include <jansson.h>

/* The parameters as the user typed them; NULL where left out. */
struct report_request {
    const char *view;
    const char *ranks;
    const char *node;
    const char *program;
    const char *region;
    bool estimate; /* as if the run had no trace */

    /* Not from the user. */
    uint64_t views;     /* a set of view.h, in place of `view` */
    bool may_take_long; /* no other user waits, so any trace may be replayed for it */
    size_t most_sites;  /* 0 for as many as usual */
};

/* Fails on a bad parameter. It needs no run, so ask before loading one. */
int report_check(const struct report_request *request, struct error *err);

bool report_is_filtered(const struct report_request *request);

/* The set of views that a checked request names, whatever its region. "all" and "page" stand for
 * as many of theirs as can be had, which *is_open_ended tells. */
uint64_t report_views(const struct report_request *request, bool *is_open_ended);

/* Whether the run should be given its timeline records. */
bool report_needs_timeline(const struct report_request *request);

/* Whether it should be given the frames of its details. */
bool report_needs_breakdowns(const struct report_request *request);

enum report_status {
    REPORT_DONE,
    REPORT_BAD_PARAMETER,
    REPORT_NO_MATCH, /* the filters keep no rank */
    REPORT_FAILED,
};

/* Sets *document to a new reference, or to NULL with the cause in err. */
enum report_status report_build(const struct run *run, const struct report_request *request,
                                json_t **document, struct error *err);

struct figures;

/* The same for a request with no filter, where the whole run's figures are already at hand. */
enum report_status report_of_whole(const struct figures *whole,
                                   const struct report_request *request, json_t **document,
                                   struct error *err);
