#include "agentd/rank/stops.h"

#include "agentd/rank/rank_clock.h"

/* A stopped rank is looked at after this part of the time that it has been so, within bounds. */
enum { LOOKS_PER_STOP = 16 };
#define SHORTEST_LOOK_GAP_NS (50 * NS_PER_MS)
#define LONGEST_LOOK_GAP_NS NS_PER_S

/* Of one core. Timers and heartbeats take less. */
#define WORKING_SHARE 0.05

uint64_t rank_stopped_ticks(const struct rank *rank, uint64_t from_ticks, uint64_t until_ticks)
{
    return ledger_stopped_ticks(rank->suspension.ledger, from_ticks, until_ticks);
}

void stops_look(struct rank *rank)
{
    struct suspension_watch *watch = &rank->suspension;
    const bool lives = !process_is_dead(rank->process);
    rank->times = lives ? process_times(rank->process) : (struct task_times){0};
    const uint64_t ready_ns = rank->times.running_ns + rank->times.queued_ns;
    struct sighting seen = {.ready_ticks = rank_ticks_after(rank, 0, ready_ns),
                            .at_ticks = ticks_read(rank_ticks_source(rank)),
                            .shortest_ticks = rank_ticks_after(rank, 0, SUSPENSION_SHORTEST_NS)};
    const uint64_t witnessed = stop_witness_mark(rank->witness);
    if (witnessed != rank->witnessed && rank->planned_ns)
        seen.unwatched_ticks = rank_ticks_after(
            rank, 0, saturating_between(rank->planned_ns, clock_ns(CLOCK_MONOTONIC)));
    rank->witnessed = witnessed;
    if (lives && suspension_is_possible(watch, &seen)) {
        const enum process_halt halt = process_halt_of(rank->process);
        seen.is_stopped = halt == PROCESS_STOPPED ||
                          (halt == PROCESS_TRACED && seen.ready_ticks == watch->last.ready_ticks);
    }
    suspension_follow(watch, seen);
    const uint64_t gap_ns =
        rank_ns_between(rank, 0, suspension_lasting_ticks(watch)) / LOOKS_PER_STOP;
    rank->look_due_ns =
        !seen.is_stopped ? UINT64_MAX
                         : clock_ns(CLOCK_MONOTONIC) +
                               min_u64(max_u64(gap_ns, SHORTEST_LOOK_GAP_NS), LONGEST_LOOK_GAP_NS);
}

bool stops_leave_out(struct rank *rank, const struct snapshot *snapshot)
{
    const uint64_t before_ns = rank->suspended_ns;
    rank->suspended_ns = min_u64(rank_ns_between(rank, 0, snapshot->suspended_ticks),
                                 rank->since_init_ns - rank->totals.window_ns);
    rank->suspended_in_mpi_ns = rank_ns_between(rank, 0, snapshot->suspended_in_mpi_ticks);
    const uint64_t lately_ticks = rank_stopped_ticks(rank, snapshot->status.published_ticks,
                                                     snapshot->clocks.window.until_ticks);
    rank->suspended_in_counters_ns =
        saturating_between(rank_ns_between(rank, 0, lately_ticks), rank->suspended_ns);
    return rank->suspended_ns > before_ns;
}

/* A thread that has not run may be waiting still, so it keeps its figure. */
static void judge_queueing(struct rank *rank, uint64_t passed_ns)
{
    const struct task_times *then = &rank->judged_times;
    const uint64_t running_ns = saturating_between(then->running_ns, rank->times.running_ns);
    const uint64_t queued_ns = saturating_between(then->queued_ns, rank->times.queued_ns);
    const bool is_busy = running_ns + queued_ns > saturating_scaled(passed_ns, WORKING_SHARE);
    if (running_ns)
        rank->queued_per_run = is_busy ? (double)queued_ns / (double)running_ns : 0;
    rank->judged_times = rank->times;
}

void stops_judge_cpu_use(struct rank *rank)
{
    const uint64_t passed_ns = rank->since_init_ns - rank->cpu_judged_ns;
    const uint64_t used_ns = saturating_between(rank->cpu_judged_at_ns, rank->cpu.process_ns);
    const bool works = used_ns > saturating_scaled(passed_ns, WORKING_SHARE) ||
                       rank->suspension.pace > WORKING_SHARE;
    const Wire__CpuUse use = rank->suspension.last.is_stopped    ? WIRE__CPU_USE__CPU_STOPPED
                             : works                             ? WIRE__CPU_USE__CPU_WORKING
                             : rank->suspension.last.ready_ticks ? WIRE__CPU_USE__CPU_ASLEEP
                                                                 : WIRE__CPU_USE__CPU_UNKNOWN;
    rank->cpu_use_ns = use == WIRE__CPU_USE__CPU_STOPPED
                           ? rank_ns_between(rank, 0, suspension_lasting_ticks(&rank->suspension))
                           : passed_ns + (use == rank->cpu_use ? rank->cpu_use_ns : 0);
    rank->cpu_use = use;
    judge_queueing(rank, passed_ns);
    rank->cpu_judged_ns = rank->since_init_ns;
    rank->cpu_judged_at_ns = rank->cpu.process_ns;
}

uint64_t rank_stopped_ns(const struct rank *rank, uint64_t from_ns, uint64_t until_ns)
{
    if (!rank->suspension.ledger)
        return 0;
    return rank_ns_between(
        rank, 0,
        rank_stopped_ticks(rank, rank_ticks_at(rank, from_ns), rank_ticks_at(rank, until_ns)));
}
