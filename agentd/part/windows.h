/* windows.h - the windows of a part's ranks taken together, as of their latest readings. */
#pragma once

#include "agentd/rank/rank.h"

struct windows {
    bool is_open;
    bool is_idle; /* a totals record would tell nothing but the time */
    size_t ended_windows;
    uint64_t covered_until_ns; /* 0 until a window has opened */
    uint64_t next_edge_ns;     /* just after the first opening, or else the last closing */
};

struct windows windows_of(struct rank *const *ranks, size_t count);
