/* row_choice.h - --function and --sort: which rows of a table are shown, and in what order. */
#pragma once

#include "aggregatord/analysis/views/view.h"
#include "common/error.h"

/* Either may be NULL. */
struct row_choice {
    const char *function;
    const char *sort;
};

/* A failure is wrong usage. */
int row_choice_check(const struct row_choice *choice, const struct view_table *table,
                     struct error *err);

/* Changes the table's rows in the answer, whose places must have their names. */
int row_choice_apply(const struct row_choice *choice, const struct view_table *table,
                     json_t *report, struct error *err);
