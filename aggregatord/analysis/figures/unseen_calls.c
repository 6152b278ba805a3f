#include "aggregatord/analysis/figures/unseen_calls.h"

#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/model/part.h"
#include "common/units.h"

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

void note_unseen_calls(struct sentence *note, const struct figures *figures)
{
    const uint32_t silent = unseen_silent_ranks(figures);
    if (unseen_is_bypassed(figures))
        sentence_add(note, "Some MPI calls were not seen, and their time counts as compute: a "
                           "library is bound to MPI past the hook, as RTLD_DEEPBIND does to the "
                           "Fortran binding or to other callers of PMPI functions.");
    else if (silent > 0 && figures->state == RUN_FINISHED)
        sentence_add(note,
                     "%s of %s ranks showed no MPI call while collected. Either they made none, or "
                     "their calls were not seen and count as compute, as when a program or a "
                     "translation layer opens MPI and looks up its functions by itself.",
                     units_count(silent).text, units_count(figures->group.ranks).text);
}
