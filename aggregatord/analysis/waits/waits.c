#include "aggregatord/analysis/waits/waits.h"

#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/waits/causes.h"
#include "aggregatord/analysis/waits/estimate.h"
#include "aggregatord/analysis/waits/traced.h"
#include "proto/function.h"

/* What the selected ranks lost to each rank, by membership->members. */
struct caused_waits {
    const struct membership *membership;
    struct caused_wait {
        double wait_s;
        double calls;
    } * rows;
    struct caused_wait sum;
};

static void add_caused(struct caused_waits *caused, const struct part_rank *member, double wait_s,
                       double calls)
{
    if (!member)
        return;
    struct caused_wait *row = &caused->rows[member - caused->membership->members];
    *row = (struct caused_wait){row->wait_s + wait_s, row->calls + calls};
    caused->sum = (struct caused_wait){caused->sum.wait_s + wait_s, caused->sum.calls + calls};
}

static void rank_among_late(struct waits *waits, struct late_rank late)
{
    size_t at = waits->late_rank_count;
    if (at == WAITS_LATE_RANKS && late.caused_wait_s <= waits->late_ranks[--at].caused_wait_s)
        return;
    waits->late_rank_count = at + 1;
    for (; at > 0 && late.caused_wait_s > waits->late_ranks[at - 1].caused_wait_s; at--)
        waits->late_ranks[at] = waits->late_ranks[at - 1];
    waits->late_ranks[at] = late;
}

static void list_late_ranks(struct figures *figures, const struct caused_waits *all)
{
    const struct membership *membership = figures->membership;
    for (size_t r = 0; r < membership->rank_count; r++) {
        const struct part_rank *member = membership->ranks[r];
        const struct caused_wait *caused = &all->rows[member - membership->members];
        struct rank_figures *kept = figures->kept[member - membership->members];
        if (kept)
            kept->caused_wait_s = caused->wait_s;
        if (caused->wait_s <= 0)
            continue;
        figures->waits.late_ranks_in_all++;
        rank_among_late(
            &figures->waits,
            (struct late_rank){.rank = member->rank,
                               .node = membership->nodes[member->node].name,
                               .program = membership->programs[member->program].name,
                               .caused_wait_s = caused->wait_s,
                               .wait_pct = 100 * caused->wait_s / all->sum.wait_s,
                               .last_pct = 100 * fraction(caused->calls, all->sum.calls)});
    }
}

/* A trace has a streak of failed polls under its first poll's function, whatever the others were.
 */
static void share_polls(struct figures *figures)
{
    struct function_figures *const end = figures->functions + figures->function_count;
    struct time_split excess = {0};
    double lacking_s = 0;
    for (struct function_figures *row = figures->functions; row < end; row++) {
        const double more_s = time_split_sum(row->split) - row->time_s;
        if (function_has(row->id, TRAIT_POLL) && more_s > 0)
            time_split_add(&excess,
                           time_split_scaled(row->split, more_s / time_split_sum(row->split)));
        else if (function_has(row->id, TRAIT_POLL))
            lacking_s -= more_s;
    }
    for (struct function_figures *row = figures->functions; row < end; row++) {
        const double less_s = row->time_s - time_split_sum(row->split);
        if (function_has(row->id, TRAIT_POLL) && less_s > 0)
            time_split_add(&row->split, time_split_scaled(excess, less_s / lacking_s));
    }
}

/* The ranks' own sums of what they caused are whole, even where the table of peers was full. */
static int take_replayed(struct figures *figures, struct caused_waits *caused,
                         struct arena *scratch, struct error *err)
{
    const struct replayed *replayed = figures->waits.replayed;
    const struct membership *membership = figures->membership;
    const bool has_all = figures->group.ranks == membership->rank_count;
    struct time_split *by_function;
    if (!ARENA_ROWS(scratch, by_function, FUNCTION_ID_LIMIT, err))
        return -1;
    for (size_t r = 0; r < figures->group.ranks; r++)
        figures->ranks[r].split = (struct time_split){0};
    for (size_t r = 0; r < replayed->rank_count; r++) {
        const struct replayed_rank *row = &replayed->ranks[r];
        const struct part_rank *member = membership_find(membership, row->rank);
        if (has_all)
            add_caused(caused, member, row->main_caused_s, row->caused_calls);
        if (member && figures->kept[member - membership->members])
            figures->kept[member - membership->members]->split = row->split;
    }
    for (size_t s = 0; s < replayed->site_count; s++)
        if (figures_find_rank(figures, replayed->sites[s].rank))
            time_split_add(&by_function[replayed->sites[s].function], replayed->sites[s].split);
    for (size_t f = 0; f < figures->function_count; f++)
        figures->functions[f].split = by_function[figures->functions[f].id];
    share_polls(figures);
    for (size_t p = 0; !has_all && p < replayed->peer_count; p++) {
        const struct replayed_peer *row = &replayed->peers[p];
        if (row->peer >= 0 && figures_find_rank(figures, row->rank))
            add_caused(caused, membership_find(membership, (uint32_t)row->peer), row->main_caused_s,
                       row->caused_calls);
    }
    figures->waits.clock_error_s = replayed->totals.clock_error_s;
    figures->waits.wait_error_s = NAN;
    return 0;
}

/* A long call is the likelier to have an instant in it, and so stands for fewer calls. */
static void take_notes(const struct waits *waits, struct caused_waits *caused)
{
    for (const struct instant_note *note = waits->notes; note < waits->notes + waits->note_count;
         note++)
        if (note->part == PART_WAIT && note->weight_s > 0)
            add_caused(caused, note->origin->member, note->weight_s,
                       note->weight_s / fmax(note_duration_s(note), 1e-9));
}

static void leave_unknown(struct figures *figures, const char *reason)
{
    figures->waits = (struct waits){
        .reason = reason, .notes = figures->waits.notes, .clock_error_s = NAN, .wait_error_s = NAN};
    for (size_t r = 0; r < figures->group.ranks; r++) {
        figures->ranks[r].split = TIME_SPLIT_UNKNOWN;
        figures->ranks[r].caused_wait_s = NAN;
    }
    for (size_t f = 0; f < figures->function_count; f++)
        figures->functions[f].split = TIME_SPLIT_UNKNOWN;
}

static bool may_have_waited(const struct figures *figures)
{
    for (size_t f = 0; figures->world_size > 1 && f < figures->function_count; f++)
        if (function_class(figures->functions[f].id) != CLASS_LIFECYCLE &&
            function_may_wait(figures->functions[f].id) && figures->functions[f].time_s > 0)
            return true;
    return false;
}

/* A traced run has its notes too, for what the findings ask of its transfers. */
static int split_all(struct figures *figures, const struct figures *whole, struct arena *scratch,
                     struct error *err)
{
    struct waits *waits = &figures->waits;
    struct caused_waits caused = {.membership = figures->membership};
    struct run_notes notes;
    if (!ARENA_ROWS(scratch, caused.rows, figures->membership->member_count, err) ||
        run_notes_read(&notes, figures, scratch, err) != 0 ||
        (!whole && causes_find(&notes, err) != 0))
        return -1;
    if (whole)
        causes_copy(&notes, whole->waits.notes);
    if (estimate_splits(figures, &notes, scratch, err) != 0)
        return -1;
    waits->clock_error_s = figures->membership->node_count > 1 ? NAN : 0;
    waits->notes = notes.notes;
    waits->note_count = notes.count;
    waits->replayed = figures->region ? NULL : traced_replay_of(figures);
    if (!waits->replayed && notes.count == 0) {
        leave_unknown(figures, "The records have no sample of wait and transfer.");
        return 0;
    }
    if (!waits->replayed && waits->sampled_calls == 0 && may_have_waited(figures)) {
        leave_unknown(figures, "MPI time was too short for any sampled instant to fall in it, so "
                               "wait and transfer are unknown.");
        return 0;
    }
    if (!waits->replayed)
        take_notes(waits, &caused);
    else if (take_replayed(figures, &caused, scratch, err) != 0)
        return -1;
    for (struct rank_figures *rank = figures->ranks; rank < figures->ranks + figures->group.ranks;
         rank++)
        rank->split = time_split_within(rank->split, rank->mpi_s);
    for (struct function_figures *function = figures->functions;
         function < figures->functions + figures->function_count; function++)
        function->split = function_class(function->id) == CLASS_LIFECYCLE
                              ? TIME_SPLIT_UNKNOWN
                              : time_split_within(function->split, function->time_s);
    list_late_ranks(figures, &caused);
    return 0;
}

int waits_split(struct figures *figures, const struct figures *whole, struct error *err)
{
    struct arena scratch = {0};
    const int result = split_all(figures, whole, &scratch, err);
    arena_empty(&scratch);
    return result;
}
