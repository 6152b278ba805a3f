/* live.h - `aggctl top` on the whole screen. */
#pragma once

#include "client/aggctl/top/fetch.h"
#include "client/aggctl/top/screen.h"

/* Goes on from the screen's first fetch, which took `took_ns`, until the user quits. */
int live_run(struct screen *screen, const struct fetch_target *target, uint64_t interval_ns,
             uint64_t took_ns, struct error *err);
