/* archive.h - write a run's trace through libotf2. */
#pragma once

#include "client/aggctl/trace/replayed/traced_run.h"

#define OTF2_CREATOR "mpiwatch"

/* Makes NAME.otf2, NAME.def and NAME/ in an empty folder. `err` gets only the cause. */
int otf2_write_archive(struct traced_run *run, const char *folder, const char *name,
                       struct error *err);
