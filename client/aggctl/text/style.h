/* style.h - what the reader of a stream can be shown. A file or a pipe gets plain text. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct style {
    bool charts;  /* it is a terminal */
    bool cursor;  /* and not a dumb one */
    bool colour;  /* and NO_COLOR is not set */
    bool unicode; /* the user's locale is UTF-8 */
    size_t columns;
    size_t screen_columns, screen_lines; /* of the terminal */
};

/* `columns` is PROSE_COLUMNS. */
struct style style_of(FILE *out);

/* Colour never carries a meaning alone. */
enum colour { COLOUR_PLAIN, COLOUR_STRONG, COLOUR_COMPUTE, COLOUR_MPI, COLOUR_WAIT, COLOUR_ALARM };

/* The escape sequence that changes to it, or "". */
const char *style_colour(const struct style *style, enum colour colour);
