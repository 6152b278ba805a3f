/* projection.h - the document of /v1/project in docs/reference/api.md, but for what only the store
 * knows. */
#pragma once

#include "aggregatord/analysis/model/figures.h"
#include "aggregatord/analysis/projection/model.h"
#include "aggregatord/analysis/projection/what_if.h"
#include "aggregatord/analysis/views/report.h"

struct projection {
    const struct figures *figures;
    const struct what_if *what_if;
    uint32_t chosen_ranks;
    double interval_s; /* NaN without a timeline */
    struct forecast forecast;
};

/* As report_build. REPORT_NO_MATCH also refuses a run whose figures would not bear a projection. */
enum report_status projection_build(const struct run *run, const struct what_if *what_if,
                                    json_t **document, struct error *err);
