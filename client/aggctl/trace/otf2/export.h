/* export.h - put an OTF2 archive in its place whole, or leave that place as it was.
 * DIR/run.otf2 stands for that file, DIR/run.def and the folder DIR/run/. */
#pragma once

#include "client/aggctl/trace/replayed/traced_run.h"

/* Fails if it cannot be written, or if any of the three holds what is not an earlier export. */
int otf2_export_check(const char *path, struct error *err);

int otf2_export(const char *path, struct traced_run *run, struct error *err);
