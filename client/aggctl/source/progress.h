/* progress.h - a line on standard error while a large results folder is read. */
#pragma once

#include "aggregatord/offline.h"

struct progress_line {
    struct folder_observer observer;
    uint64_t next_ns;
    bool is_shown;
};

/* NULL unless standard error is a terminal that can erase the line again. */
const struct folder_observer *progress_begin(struct progress_line *progress);
void progress_end(const struct progress_line *progress);
