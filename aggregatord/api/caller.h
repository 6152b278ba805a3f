/* caller.h - who is asking, and what they may do. */
#pragma once

#include "aggregatord/store/runs/catalog.h"

/* All zeros stands for someone who reads a file directly, and so sees every run. */
struct caller {
    bool is_user; /* the viewer's uid is its own, confined or not */
    struct viewer viewer;
    bool manages_tokens;
    bool only_scrapes; /* may ask for /metrics, and for nothing else */
};
