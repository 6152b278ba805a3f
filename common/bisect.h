/* bisect.h - binary search for a position, where bsearch finds only an equal. */
#pragma once

#include <stddef.h>

/* The first `index` from `first` up to `end` for which the expression `is_before` is false, or
 * `end`. It must be true of all before that one, and of none after. */
#define BISECT(index, first, end, is_before)                                  \
    ({                                                                        \
        size_t bisect_low = (first);                                          \
        for (size_t bisect_high = (end); bisect_low < bisect_high;) {         \
            const size_t index = bisect_low + (bisect_high - bisect_low) / 2; \
            if (is_before)                                                    \
                bisect_low = (index) + 1;                                     \
            else                                                              \
                bisect_high = (index);                                        \
        }                                                                     \
        bisect_low;                                                           \
    })
