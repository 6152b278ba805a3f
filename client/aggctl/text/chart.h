/* chart.h - bars and sparklines. Each takes exactly `width` columns, and draws shares of 0 to 1. */
#pragma once

#include "client/aggctl/text/style.h"

#include <jansson.h>

void chart_bar(FILE *out, const struct style *style, double share, size_t width);

/* A rank's time as one bar, then its key. `wait` is a part of `mpi`; NAN if it is not known. */
void chart_split(FILE *out, const struct style *style, double mpi, double wait, size_t width);

/* The figure `key` of each row, with `full` at the top. Rows that share a column show their
 * highest, so that one among thousands is seen. A column with no figure is blank. */
struct series {
    const json_t *rows;
    const char *key;
    double full;
    enum colour colour;
};

void chart_sparkline(FILE *out, const struct style *style, const struct series *series,
                     size_t width);

/* Up to `room`, and such that few rows get equal shares of it. */
size_t chart_width(const json_t *rows, size_t room);
