/* scale.h - ratios in whole numbers, for code that must leave the floating-point flags alone. */
#pragma once

#include <stdint.h>

/* `amount` times `numerator` over `denominator`, rounded down. UINT64_MAX if it does not fit. */
static inline uint64_t scale_amount(uint64_t amount, uint64_t numerator, uint64_t denominator)
{
    const unsigned __int128 scaled = (unsigned __int128)amount * numerator / denominator;
    return scaled < UINT64_MAX ? (uint64_t)scaled : UINT64_MAX;
}
