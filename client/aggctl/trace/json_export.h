/* json_export.h - a run's trace in the Trace Event Format, which Perfetto and Chromium read. */
#pragma once

#include "client/aggctl/trace/replayed/traced_run.h"

/* Fails if it cannot be written, or holds what is not an earlier export. */
int json_export_check(const char *path, struct error *err);

/* "-" is standard output. */
int json_export(const char *path, struct traced_run *run, struct error *err);
