/* bands.h - cut a row of ranks or nodes into few enough bands to draw. */
#pragma once

#include <stddef.h>

/* All but the last are equally wide: a power of two, as a node's ranks often are. */
struct bands {
    size_t items;
    size_t width;
    size_t count;
};

static inline struct bands bands_of(size_t items, size_t most)
{
    size_t width = 1;
    while (width * most < items)
        width *= 2;
    return (struct bands){items, width, (items + width - 1) / width};
}

static inline size_t band_first(struct bands bands, size_t band)
{
    return band * bands.width;
}

static inline size_t band_last(struct bands bands, size_t band)
{
    return (band + 1 < bands.count ? band_first(bands, band + 1) : bands.items) - 1;
}
