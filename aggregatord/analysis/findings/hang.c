/* hang.c - the finding of a hung run. */
#include "aggregatord/analysis/findings/ending.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/findings/kinds.h"
#include "aggregatord/analysis/hang/hang.h"
#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/timeline/timeline.h"

#include <inttypes.h>

#define IDLE_BYTES_PER_S 1e5 /* the daemons of an idle node send less, and any transfer more */

static const char *const advice[] = {
    [HANG_CYCLE] = "Change the order of these calls on one rank, use MPI_Sendrecv, or post every "
                   "send and receive before waiting for any.",
    [HANG_DIED] = "The others wait in vain: look in its output for why it ended.",
    [HANG_STOPPED] =
        "A signal, a freezer or a debugger holds it: let it go on, as with kill -CONT.",
    [HANG_OUTSIDE] =
        "Unless it waits for a device or for another program, find where it stops, with a "
        "debugger on its node, and check the file systems that it uses.",
    [HANG_FINALIZED] = "Look for a message or a collective that it skipped on its way out.",
    [HANG_ABSENT] = "Every member must call the same collectives in the same order: look for a "
                    "branch that only some ranks take.",
    [HANG_ELSEWHERE] = "Look for a send or receive that has no match: check peers, tags and "
                       "communicators.",
    [HANG_TOGETHER] = "No rank stands out. Check that their peers, tags, roots and communicators "
                      "match, and then the network.",
};

static const char *verb(const struct figures *whole, uint32_t ranks)
{
    if (whole->state == RUN_RUNNING)
        return ranks == 1 ? "is" : "are";
    return ranks == 1 ? "was" : "were";
}

static void say_cycle(struct sentence *claim, const struct hang *hang)
{
    sentence_add(claim, "rank %" PRIu32 " waits for ", hang->cycle[0]);
    for (uint32_t i = 1; i < hang->cycle_length && i < HANG_CYCLE_NAMED; i++)
        sentence_add(claim, "rank %" PRIu32 ", which waits for ", hang->cycle[i]);
    if (hang->cycle_length > HANG_CYCLE_NAMED)
        sentence_add(claim, "the next, round a cycle of %s", units_count(hang->cycle_length).text);
    else
        sentence_add(claim, "rank %" PRIu32, hang->cycle[0]);
}

static void say_place(struct sentence *claim, const struct hang_group *group)
{
    static const char *const places[] = {[PLACE_OUTSIDE] = "outside MPI",
                                         [PLACE_STOPPED] = "stopped",
                                         [PLACE_DEAD] = "dead",
                                         [PLACE_FINISHED] = "past MPI_Finalize",
                                         [PLACE_UNWATCHED] = "not watched"};
    if (group->first.place == PLACE_IN_CALL)
        sentence_add(claim, "in %s", function_row(group->first.function).name);
    else
        sentence_add(claim, "%s", places[group->first.place]);
}

/* Says where the groups from `first` to `end` are, and counts their sites as one. */
static void say_ranks(struct sentence *claim, const struct figures *whole,
                      const struct hang_group *first, const struct hang_group *end)
{
    uint32_t alike = 0, others = 0;
    for (const struct hang_group *group = first; group < end; group++)
        if (group->first.place == first->first.place &&
            group->first.function == first->first.function)
            alike += group->ranks;
        else
            others += group->ranks;
    const struct rank_figures *rank = first->first.rank;
    if (alike == 1)
        sentence_add(claim, "rank %" PRIu32 " on %s", rank->rank,
                     mention(whole->nodes[rank->node].name).text);
    else if (first->first.odd && !others)
        sentence_add(claim, "ranks %s", whole->hang->odd_list.text);
    else
        sentence_add(claim, "%s ranks", units_count(alike).text);
    sentence_add(claim, " %s ", verb(whole, alike));
    say_place(claim, first);
    if (others == end[-1].ranks && end == first + 2) {
        if (others == 1)
            sentence_add(claim, " and rank %" PRIu32 " ", first[1].first.rank->rank);
        else
            sentence_add(claim, " and %s more ", units_count(others).text);
        say_place(claim, first + 1);
    } else if (others) {
        sentence_add(claim, " and %s more elsewhere", units_count(others).text);
    }
}

static void say_standstill(struct sentence *claim, const struct figures *whole)
{
    const struct hang *hang = whole->hang;
    const struct hang_group *rest = hang->groups, *end = hang->groups + hang->group_count;
    while (rest < end && rest->first.odd)
        rest++;
    if (rest > hang->groups) {
        say_ranks(claim, whole, hang->groups, rest);
        sentence_add(claim, ", while ");
    }
    say_ranks(claim, whole, rest, end);
    if (hang->cause == HANG_ABSENT && rest->first.function == hang->groups->first.function)
        sentence_add(claim, " on another communicator");
}

/* What the ports saw in the later half of the standstill. They also count other programs' bytes, so
 * they can rule a transfer out but not prove one. */
struct wire {
    bool is_idle;
    const struct node_figures *busiest; /* NULL unless one is known not to be idle */
    double bytes_per_s;
};

static struct wire wire_of(const struct figures *whole)
{
    const struct hang *hang = whole->hang;
    if (is_on_one_node(whole))
        return (struct wire){.is_idle = false};
    struct wire wire = {.is_idle = true, .bytes_per_s = IDLE_BYTES_PER_S};
    for (size_t n = 0; n < whole->node_count; n++) {
        const double rate = timeline_node_tx_bytes_per_s(
            &whole->nodes[n], hang->until_s - hang->stalled_s / 2, hang->until_s);
        wire.is_idle = wire.is_idle && rate < IDLE_BYTES_PER_S;
        if (rate >= wire.bytes_per_s)
            wire = (struct wire){false, &whole->nodes[n], rate};
    }
    return wire;
}

static void say_where(struct sentence *claim, const struct figures *whole)
{
    if (whole->hang->cause == HANG_CYCLE)
        say_cycle(claim, whole->hang);
    else
        say_standstill(claim, whole);
}

static void say_hung(struct finding *finding, const struct figures *whole)
{
    const struct hang *hang = whole->hang;
    sentence_add(&finding->claim, "the run %s, with no progress for %s%s: %s",
                 whole->state == RUN_RUNNING ? "looks hung" : "looked hung when it was last seen",
                 units_duration(hang->stalled_s).text,
                 hang->may_be_transfer ? " and an idle network" : "",
                 hang->cause == HANG_CYCLE ? "in a deadlock, " : "");
    say_where(&finding->claim, whole);
    const struct rank_position *waiter = hang->mismatch;
    const bool tells_tags = waiter && hang->cause != HANG_DIED && hang->cause != HANG_STOPPED &&
                            hang->cause != HANG_OUTSIDE;
    if (tells_tags)
        sentence_add(&finding->advice,
                     "Rank %" PRIu32 " wants tag %" PRId32 " from rank %" PRId32
                     ", and has left a message of that rank's unreceived. The last that it was "
                     "sent has tag %" PRId32 ": check the tags.%s",
                     waiter->rank->rank, waiter->tag, waiter->awaited_rank, waiter->unreceived_tag,
                     hang->cause == HANG_CYCLE ? " " : "");
    if (!tells_tags || hang->cause == HANG_CYCLE)
        sentence_add(&finding->advice, "%s", advice[hang->cause]);
}

static void say_undecided(struct finding *finding, const struct figures *whole)
{
    const struct wire wire = wire_of(whole);
    const bool running = whole->state == RUN_RUNNING;
    sentence_add(&finding->claim, "%s either in one long transfer or hung for %s: ",
                 running ? "the run has been" : "when it was last seen, the run had been",
                 units_duration(whole->hang->stalled_s).text);
    say_where(&finding->claim, whole);
    if (wire.busiest)
        sentence_add(&finding->claim, ", and %s %s still sending %s",
                     mention(wire.busiest->name).text, verb(whole, 1),
                     units_rate(wire.bytes_per_s).text);
    sentence_add(&finding->advice,
                 "If %s, it only needs more time. If not, check that the calls' peers, tags, "
                 "counts, roots and communicators match.",
                 wire.busiest ? "that traffic is the run's" : "these calls move that much data");
}

bool ending_may_be_transfer(const struct figures *whole)
{
    return whole->hang && whole->hang->may_be_transfer && !wire_of(whole).is_idle;
}

bool find_hang(struct evidence *evidence, struct finding *finding)
{
    const struct figures *whole = evidence->whole;
    if (!whole->hang)
        return false;
    for (uint32_t r = 0; r < whole->hang->odd_ranks; r++)
        finding_blame_rank(finding, whole, whole->hang->odd[r]);
    if (ending_may_be_transfer(whole))
        say_undecided(finding, whole);
    else
        say_hung(finding, whole);
    return true;
}
