/* column.h - one column of a table, for text, CSV and the HTML page. */
#pragma once

enum unit {
    UNIT_TEXT,
    UNIT_ID,     /* text that people type back, so the last to be shortened */
    UNIT_FIGURE, /* a figure that is text already */
    UNIT_NUMBER, /* a rank or a run: no separators */
    UNIT_COUNT,
    UNIT_SECONDS,
    UNIT_RANK_SECONDS, /* such as max_s: the page adds the rank, from max_rank */
    UNIT_BYTES,
    UNIT_BINARY_BYTES, /* a power of two, which decimal units would hide */
    UNIT_RATE,
    UNIT_PERCENT,
    UNIT_RATIO,
    UNIT_DATE,
    UNIT_YES_NO,
};

/* When a column is worth its room in text. CSV always has all of them. */
enum presence {
    SHOW_ALWAYS,
    SHOW_NEVER,
    SHOW_IF_KNOWN,           /* some row has a value */
    SHOW_IF_NONZERO,         /* some row has a positive one, or a yes */
    SHOW_IF_VARIED,          /* the rows differ */
    SHOW_IF_UNLIKE_PREVIOUS, /* in some row it differs from the column before it */
};

struct column {
    /* A member of the row, or a path such as "summary.wall_s"; NULL ends the table. A key such as
     * "=place" names a cell that is worked out from the row, in aggctl's views/text_cells.c for
     * text and in page/tables.js for the page. */
    const char *key;
    const char *heading; /* NULL if only CSV has the column */
    enum unit unit;
    enum presence presence;
};

// clang-format off
/* The key, then as many of the other members as are needed. */
#define COLUMN(name, ...) {.key = (name), __VA_ARGS__}
#define COLUMNS(...) (const struct column[]){__VA_ARGS__, {0}}
// clang-format on
