#include "aggregatord/analysis/figures/unseen_calls.h"

#include "aggregatord/analysis/model/membership.h"

bool unseen_is_bypassed(const struct figures *figures)
{
    for (size_t s = 0; s < figures->membership->placed_count; s++)
        if (part_launch(figures->membership->placed_parts[s].part)->bypassed)
            return true;
    return false;
}

uint32_t unseen_silent_ranks(const struct figures *figures)
{
    if (figures->region || figures->world_size == 1)
        return 0;
    uint32_t silent = 0;
    for (size_t r = 0; r < figures->group.ranks; r++) {
        const struct rank_figures *rank = &figures->ranks[r];
        silent += rank->wall_s > 0 && rank->calls == 0 && rank->mpi_s == 0;
    }
    return silent;
}
