#include "aggregatord/analysis/figures/sizes.h"

#include "aggregatord/analysis/figures/regions.h"

/* By the largest small size that the rank's node has seen. */
static double most_small_bytes(const Wire__Sizes *keys)
{
    uint32_t largest = keys ? 0 : LIMIT_SMALL_SIZE_CLASS;
    for (size_t i = 0; keys && i < keys->n_size_class; i++)
        if (keys->size_class[i] <= LIMIT_SMALL_SIZE_CLASS && keys->size_class[i] > largest)
            largest = keys->size_class[i];
    return (double)((UINT32_C(1) << largest) - 1);
}

struct message_sizes sizes_of_rank(const struct figures *figures, const struct rank_figures *rank)
{
    const Wire__Detail *detail = part_rank_detail(rank->member);
    const Wire__SizeSums *sums =
        figures->region ? detail_region(detail, figures->region)->size_sums : detail->size_sums;
    if (!sums)
        return (struct message_sizes){0};
    const size_t row = rank->member->detail_row;
    return (struct message_sizes){
        .small_calls = sums->small_calls[row],
        .small_s = seconds_of(sums->small_ns[row]),
        .small_most_bytes = (double)sums->small_calls[row] * most_small_bytes(detail->sizes),
        .large_calls = sums->large_calls[row],
        .large_s = seconds_of(sums->large_ns[row]),
    };
}

bool sizes_are_all_large(const struct rank_figures *rank, uint32_t function)
{
    const Wire__Sizes *keys = part_rank_detail(rank->member)->sizes;
    bool any = false;
    for (size_t i = 0; keys && i < keys->n_size_class; i++) {
        if (keys->function[i] != function)
            continue;
        if (keys->size_class[i] <= LIMIT_SMALL_SIZE_CLASS ||
            keys->size_class[i] == LIMIT_SIZE_CLASS)
            return false;
        any = true;
    }
    return any;
}
