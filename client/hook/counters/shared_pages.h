/* shared_pages.h - how much of the rank's peak memory falls to the processes that share its pages,
 * so that a node's memory counts each page once. */
#pragma once

#include "proto/segment_counters.h"

/* The answer is kept in their others_rss_bytes. */
void shared_pages_start(struct segment_counters *counters);

/* About once a second. Any thread may call these, at any time. */
void shared_pages_update(void);

/* At what may be the last chance: before shared memory is unmapped, or the rank ends. */
void shared_pages_review(void);
