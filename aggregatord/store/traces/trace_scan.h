/* trace_scan.h - the frames of a trace file, found by their headers alone. */
#pragma once

#include "proto/results_file.h"

/* As results_file_scan, of the bytes from `from` up to `to`. The frames have no `bytes`, and their
 * payloads are not checked. */
int trace_scan(int fd, uint64_t from, uint64_t to, results_visitor visit, void *context,
               struct results_scan *scan, struct error *err);

/* Opens a part's file for reading, and tells its size. On failure errno has the cause. */
int trace_scan_open(const char *folder, uint64_t part, uint64_t *size, struct error *err);

/* The same, but a symbolic link fails with ELOOP. */
int trace_scan_open_no_link(const char *folder, uint64_t part, uint64_t *size, struct error *err);
