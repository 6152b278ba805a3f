/* prose.h - text for a terminal: measured in its columns, made safe to show, and wrapped.
 * Measuring needs a UTF-8 LC_CTYPE. */
#pragma once

#include "common/sentence.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

enum { PROSE_COLUMNS = 100 };

size_t prose_width(const char *text);

/* Cuts the middle out of `text` until it fits, since names tend to differ at their ends. */
void prose_shorten(char *text, size_t width);

/* Text put together piece by piece. What does not fit is dropped. */
struct prose {
    char text[4096];
};

void prose_append(struct prose *prose, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Prints `lead`, then the text wrapped beside it. */
void prose_print(FILE *out, const char *lead, const char *text);
void prose_print_within(FILE *out, size_t columns, const char *lead, const char *text);

/* The same for each string of an array. */
void prose_print_each(FILE *out, const char *lead, const json_t *sentences);

/* On one line, which loses its end if need be. */
void prose_print_line(FILE *out, size_t columns, const char *lead, const char *text);
