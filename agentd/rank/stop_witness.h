/* stop_witness.h - tells a private agent that it has been stopped or frozen, and not merely kept
 * waiting by a file system or for a core. */
#pragma once

#include <stdint.h>

struct stop_witness;

/* NULL on failure, which the others accept. */
struct stop_witness *stop_witness_create(void);
void stop_witness_destroy(struct stop_witness *witness);

/* Changes with each stop. */
uint64_t stop_witness_mark(const struct stop_witness *witness);
