/* slices.h - sharpen a timeline with what each node saw of its busiest rank between the points. */
#pragma once

#include "aggregatord/analysis/timeline/timeline.h"

/* Raises the intervals' most_compute_s to the sum over their slices, and sets their slice_s. */
int slices_sharpen(struct timeline *timeline, const struct figures *figures, uint32_t program,
                   struct error *err);
