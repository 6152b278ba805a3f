/* shared_pages.h - how much of the rank's peak memory falls to the processes that share its pages,
 * so that a node's memory counts each page once. */
#pragma once

#include <stdint.h>

/* `others_bytes` is where the answer is kept from now on. */
void shared_pages_start(uint64_t *others_bytes);

/* About once a second, and before shared memory is unmapped. Any thread may call it, at any time.
 */
void shared_pages_review(void);
