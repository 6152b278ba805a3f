/* output_file.h - put what -o names in its place whole, or leave that place as it was. */
#pragma once

#include "common/error.h"

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

struct output_kind {
    const char *name;    /* "an HTML page" */
    const char *example; /* of a file's name */
    bool (*is_in)(const char *path);
};

/* Fails for a path that cannot be written, or that holds something of another kind. */
int output_file_check(const char *path, const struct output_kind *kind, struct error *err);

/* "-" is standard output. A link is followed, and a pipe or a device is written to as it is. */
int output_file_write(const char *path, const struct output_kind *kind,
                      int (*print)(FILE *out, const void *context), const void *context,
                      struct error *err);

bool output_file_starts_with(const char *path, const char *text);

/* Signals are held while an unfinished file exists. A writer that takes long asks now and then
 * whether one of them will end the program, and then gives up. */
sigset_t output_hold_signals(void);
void output_release_signals(const sigset_t *before);
bool output_is_interrupted(void);
