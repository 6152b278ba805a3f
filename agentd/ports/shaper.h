/* shaper.h - the rate to which the kernel holds what a netdev sends. */
#pragma once

#include <stdint.h>

/* That of a token bucket at the root of its queue, as containers' networks use. 0 if none. */
uint64_t shaper_bits_per_s(uint32_t ifindex);
