/* project.h - what /v1/project does not share with /v1/query, which chooses the run for both. */
#pragma once

#include "aggregatord/analysis/projection/projection.h"
#include "aggregatord/api/parameters.h"
#include "aggregatord/store/runs/catalog.h"

/* The changes keep pointing at the parameters. */
int project_read(struct what_if *what_if, struct parameters *parameters, struct error *err);

/* As projection_build, from what the store still has of the run. It refreshes the entry. */
enum report_status project_entry(const struct reader *reader, struct catalog_entry *entry,
                                 const struct what_if *what_if, json_t **document,
                                 struct error *err);
