/* html_file.h - put a page in its place whole, or leave that place as it was. */
#pragma once

#include "common/error.h"

#include <stdio.h>

#define HTML_FILE_START "<!DOCTYPE html>"

/* Fails for a path that cannot be written, or that holds something other than a page. */
int html_file_check(const char *path, struct error *err);

/* "-" is standard output. A link is followed, and a pipe or a device is written to as it is. */
int html_file_write(const char *path, int (*print)(FILE *out, const void *context),
                    const void *context, struct error *err);
