/* timeline.h - where the report is coarser or older than an undisturbed run's would be. */
#pragma once

#include "aggregatord/analysis/model/figures.h"
#include "common/sentence.h"

void note_timeline_gaps(struct sentence *note, const struct figures *figures);
void note_old_tables(struct sentence *note, const struct figures *figures);
