/* summary.h - the parts of a run's summary, from an answer of /v1/query. */
#pragma once

#include "client/aggctl/text/prose.h"
#include "client/aggctl/text/style.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Which run this is and how much of it the figures cover. Every text report begins so. */
void summary_print_heading(FILE *out, const json_t *report);

/* The parts of a summary. Each begins with a blank line, or has nothing to say. */
void summary_print_runs(FILE *out, const json_t *report, uint64_t limit);
void summary_print_interconnect(FILE *out, const json_t *report);
void summary_print_verdict(FILE *out, const json_t *report);

/* Leaves out up to `spare` of the lines that say least. */
void summary_print_figures(FILE *out, const struct style *style, const json_t *report,
                           unsigned spare);

/* The first line of the heading. */
struct prose summary_title(const json_t *report);

/* Each finding in full, or the verdict if there is none. */
void summary_print_findings(FILE *out, const json_t *report);

/* The findings after the first, which the verdict states. */
void summary_print_lesser_findings(FILE *out, const json_t *report);
size_t summary_findings_in_verdict(const json_t *report); /* 0 or 1 */
