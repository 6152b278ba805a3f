/* stalls.c - notes on ranks that were stopped, or that keep the others waiting while they work. */
#include "aggregatord/analysis/hang/hang.h"
#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/notes/kinds.h"

#include <inttypes.h>

void note_suspension(struct sentence *note, const struct figures *figures)
{
    const struct group_figures *group = &figures->group;
    uint32_t suspended = 0, stopped = 0;
    const struct rank_figures *last = NULL;
    for (const struct rank_figures *rank = figures->ranks; rank < figures->ranks + group->ranks;
         rank++) {
        stopped += rank->is_stopped;
        suspended += rank->suspended_s > 0;
        last = rank->suspended_s > 0 ? rank : last;
    }
    if (!last)
        return;
    const struct quantity mean = units_duration(group->suspended_s * group->ranks / suspended);
    if (suspended == group->ranks)
        sentence_add(note, "The run was suspended for %s, which the figures leave out.", mean.text);
    else if (suspended == 1)
        sentence_add(note,
                     "Rank %" PRIu32 " was stopped for %s. Its own figures leave that out, but not "
                     "those of the ranks that waited for it.",
                     last->rank, mean.text);
    else
        sentence_add(note,
                     "%s ranks were stopped for %s on average. Their own figures leave that out, "
                     "but not those of the ranks that waited for them.",
                     units_count(suspended).text, mean.text);
    if (stopped > 0 && figures->state == RUN_RUNNING)
        sentence_add(note, " %s rank%s stopped now.", units_count(stopped).text,
                     stopped == 1 ? " is" : "s are");
}

void note_serial_phase(struct sentence *note, const struct figures *figures)
{
    const struct rank_figures *worker = NULL;
    uint32_t waiting = 0;
    double worked_s = HANG_SHORTEST_STALL_S;
    for (const struct rank_figures *rank = figures->ranks;
         rank < figures->ranks + figures->group.ranks; rank++) {
        const struct part_rank *member = rank->member;
        const double for_s = seconds_of(member->totals->in_call_ns[member->row]);
        waiting += rank->in_call_s >= HANG_SHORTEST_STALL_S;
        if (!rank->in_call && rank->state != RUN_FINISHED && for_s >= worked_s &&
            part_rank_cpu_use(member) == WIRE__CPU_USE__CPU_WORKING) {
            worker = rank;
            worked_s = for_s;
        }
    }
    if (!worker || 2 * waiting < figures->group.ranks)
        return;
    const bool running = figures->state == RUN_RUNNING;
    sentence_add(note,
                 "Rank %" PRIu32 " on %s %s computed for %s with no MPI call, while %s rank%s %s. "
                 "If that is no serial phase, look for an endless loop.",
                 worker->rank, mention(figures->nodes[worker->node].name).text,
                 running ? "has" : "had", units_duration(worked_s).text, units_count(waiting).text,
                 plural(waiting),
                 !running       ? "waited"
                 : waiting == 1 ? "waits"
                                : "wait");
}
