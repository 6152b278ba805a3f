#include "aggregatord/analysis/findings/ending.h"

#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/findings/kinds.h"
#include "aggregatord/analysis/hang/hang.h"
#include "aggregatord/analysis/model/membership.h"
#include "proto/function.h"

#include <inttypes.h>

/* Ranks count from their own return of MPI_Init, so closer deaths cannot be put in order. */
#define SAME_MOMENT_S 0.02

enum { PLACES_NAMED = 3, PLACE_PAST_FINALIZE = FUNCTION_ID_LIMIT, PLACE_COUNT };

static const struct rank_figures *earliest(const struct figures *whole, enum run_state state)
{
    const struct rank_figures *first = NULL;
    for (size_t r = 0; r < whole->group.ranks; r++) {
        const struct rank_figures *rank = &whole->ranks[r];
        if (rank->state == state && (!first || rank->as_of_s < first->as_of_s))
            first = rank;
    }
    return first;
}

static bool called_abort(const struct rank_figures *rank)
{
    return rank->in_call == FUNCTION_Abort;
}

/* Outside its window a rank does not say which call it is in. */
static bool is_watched(const struct rank_figures *rank)
{
    return (window_has_opened(rank) || rank->paused_s > 0) && !rank->cap;
}

struct death {
    const struct rank_figures *rank;
    uint32_t together; /* ranks that died at the same moment, with this one */
    bool singled_out;  /* what it was doing sets it apart from those ranks */
};

static bool died_with(const struct rank_figures *rank, const struct rank_figures *first)
{
    return rank->state == RUN_ABORTED && rank->as_of_s <= first->as_of_s + SAME_MOMENT_S;
}

/* MPI_Abort may wait to be killed with the rest, so it is its start that counts. */
static const struct rank_figures *first_aborter(const struct figures *whole,
                                                const struct rank_figures *first)
{
    const struct rank_figures *aborter = NULL;
    double since_s = first->as_of_s + SAME_MOMENT_S;
    for (size_t r = 0; r < whole->group.ranks; r++) {
        const struct rank_figures *rank = &whole->ranks[r];
        if (rank->state == RUN_ABORTED && called_abort(rank) &&
            rank->as_of_s - rank->in_call_s < since_s) {
            aborter = rank;
            since_s = rank->as_of_s - rank->in_call_s;
        }
    }
    return aborter;
}

/* A launcher kills the rest at once. They have then mostly been waiting in MPI for the one that
 * died, which was outside MPI or had only just made its call. */
static struct death first_death(const struct figures *whole, const struct rank_figures *first)
{
    const struct rank_figures *odd = NULL;
    double odd_wait_s = INFINITY, others_wait_s = INFINITY;
    uint32_t together = 0;
    for (size_t r = 0; r < whole->group.ranks; r++) {
        const struct rank_figures *rank = &whole->ranks[r];
        if (!died_with(rank, first))
            continue;
        together++;
        const double wait_s = rank->in_call ? rank->in_call_s : -1;
        others_wait_s = fmin(others_wait_s, fmax(wait_s, odd_wait_s));
        if (wait_s < odd_wait_s) {
            odd = rank;
            odd_wait_s = wait_s;
        }
    }
    /* In a hang it had stood still for long, so that says nothing about its death. */
    const bool telling =
        odd && is_watched(odd) && !whole->hang &&
        (odd->in_call ? others_wait_s > 2 * (odd_wait_s + SAME_MOMENT_S) : others_wait_s >= 0);
    const struct rank_figures *aborter = first_aborter(whole, first);
    odd = aborter ? aborter : telling ? odd : NULL;
    return (struct death){odd ? odd : first, together, odd != NULL};
}

static void say_place(struct sentence *sentence, uint32_t place)
{
    if (place == PLACE_PAST_FINALIZE)
        sentence_add(sentence, "past MPI_Finalize");
    else if (place == FUNCTION_NONE)
        sentence_add(sentence, "outside MPI");
    else
        sentence_add(sentence, "in %s", function_row(place).name);
}

static void say_others(struct sentence *sentence, const struct figures *whole,
                       const struct rank_figures *except)
{
    uint32_t at[PLACE_COUNT] = {0};
    size_t places = 0;
    for (const struct rank_figures *rank = whole->ranks; rank < whole->ranks + whole->group.ranks;
         rank++) {
        if (rank != except && rank->state != RUN_FINISHED && !is_watched(rank))
            return;
        const bool finished = rank->state == RUN_FINISHED && !rank->in_call;
        if (rank != except && at[finished ? PLACE_PAST_FINALIZE : rank->in_call]++ == 0)
            places++;
    }
    const uint32_t others = whole->group.ranks - 1;
    if (others == 1)
        sentence_add(sentence, "; the other rank was ");
    else if (others > 1 && places == 1)
        sentence_add(sentence, "; the other %s ranks were ", units_count(others).text);
    else if (others > 1)
        sentence_add(sentence, "; the other ranks were ");
    for (size_t i = 0; i < places && i < PLACES_NAMED; i++) {
        uint32_t commonest = 0;
        for (uint32_t place = 1; place < PLACE_COUNT; place++)
            commonest = at[place] > at[commonest] ? place : commonest;
        sentence_add(sentence, "%s", sentence_joint(i, places));
        say_place(sentence, commonest);
        if (places > 1)
            sentence_add(sentence, " (%s)", units_count(at[commonest]).text);
        at[commonest] = 0;
    }
    if (places > PLACES_NAMED)
        sentence_add(sentence, " and elsewhere");
}

bool find_aborted(struct evidence *evidence, struct finding *finding)
{
    const struct figures *whole = evidence->whole;
    const struct rank_figures *first = earliest(whole, RUN_ABORTED);
    if (!first)
        return false;
    const struct death death = first_death(whole, first);
    const struct rank_figures *rank = death.rank;
    const bool unordered = death.together > 1 && !death.singled_out;
    const struct mention node = mention(whole->nodes[rank->node].name);

    if (!unordered)
        finding_blame_rank(finding, whole, rank);
    sentence_add(&finding->claim, "%s: rank %" PRIu32 " on %s ",
                 whole->state == RUN_RUNNING ? "the run is failing" : "the run aborted", rank->rank,
                 node.text);
    if (called_abort(rank)) {
        sentence_add(&finding->claim, "called MPI_Abort");
    } else {
        if (unordered)
            sentence_add(&finding->claim, "was one of %s ranks that ended together",
                         units_count(death.together).text);
        else
            sentence_add(&finding->claim, "%sended%s", death.together > 1 ? "probably " : "",
                         whole->group.ranks > 1 ? " first" : "");
        sentence_add(&finding->claim, " without MPI_Finalize");
        if (is_watched(rank)) {
            sentence_add(&finding->claim, ", ");
            say_place(&finding->claim, rank->in_call);
            sentence_add(&finding->claim, ",");
        }
    }
    sentence_add(&finding->claim, " after %s", units_duration(rank->since_init_s).text);
    say_others(&finding->claim, whole, rank);

    /* No record has the signal that ended a rank, so a kill cannot be told from a crash. */
    if (called_abort(rank))
        sentence_add(&finding->advice, "Look in that rank's output for its reason.");
    else if (whole->hang && whole->hang->cause != HANG_DIED)
        sentence_add(&finding->advice, "See whether the job was cancelled or reached its time "
                                       "limit; if not, read the launcher's output for the cause.");
    else if (!unordered && rank->in_call && is_watched(rank))
        sentence_add(&finding->advice,
                     "Look in that rank's output for an error from %s, which by default ends the "
                     "job. If there is none, the launcher's output says what stopped it, such as a "
                     "cancellation.",
                     function_row(rank->in_call).name);
    else
        sentence_add(&finding->advice, "Read the launcher's output: it says whether a rank had an "
                                       "MPI error, crashed or was killed, or "
                                       "the job was cancelled or reached its time limit.");
    if (!unordered && !called_abort(rank))
        sentence_add(&finding->advice,
                     " For a kill that nobody asked for, see the kernel log of %s.", node.text);
    return true;
}

bool find_lost(struct evidence *evidence, struct finding *finding)
{
    const struct figures *whole = evidence->whole;
    const struct rank_figures *first = earliest(whole, RUN_LOST);
    if (!first)
        return false;
    uint32_t lost = 0;
    bool elsewhere = false;
    for (size_t r = 0; r < whole->group.ranks; r++)
        if (whole->ranks[r].state == RUN_LOST) {
            lost++;
            finding_blame_node(finding, whole->nodes[whole->ranks[r].node].name);
            elsewhere |= whole->ranks[r].node != first->node;
        }
    sentence_add(&finding->claim,
                 "node %s went silent after %s%s, so what became of %s of %s rank%s is unknown",
                 mention(whole->nodes[first->node].name).text, units_duration(first->as_of_s).text,
                 elsewhere ? ", as others did" : "", units_count(lost).text,
                 units_count(whole->ranks_expected).text, plural(whole->ranks_expected));
    sentence_add(&finding->advice, "Check whether the node failed, or its mpiwatch-agentd was "
                                   "killed, cut off or losing records ('aggctl status'); the job "
                                   "itself may have run on.");
    return true;
}

double ending_aftermath_s(const struct figures *whole)
{
    const struct rank_figures *first = earliest(whole, RUN_ABORTED);
    double aftermath_s =
        fmax(whole->hang ? whole->hang->stalled_s : 0, ending_stopped_alone_s(whole));
    for (size_t r = 0; first && r < whole->group.ranks; r++) {
        const struct rank_figures *rank = &whole->ranks[r];
        const double unwatched_s = rank->cap ? rank->since_init_s - rank->skipped_s -
                                                   part_rank_left_out_s(rank->member) - rank->wall_s
                                             : 0;
        aftermath_s = fmax(aftermath_s, rank->as_of_s - unwatched_s - first->as_of_s);
    }
    return aftermath_s;
}
