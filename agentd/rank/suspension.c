/* suspension.c - the kernel says that a process is stopped, but not since when. A busy rank's own
 * running time places both ends of a stop between two readings. The more that a rank sleeps, the
 * nearer they are put to the middle of what is unaccounted for. */
#include "agentd/rank/suspension.h"

#include <stdlib.h>

/* The kernel adds up a running thread's time only every few milliseconds. */
#define SLIGHT_SHARE 0.05

/* Of the time in which the agent was stopped: a job's processes stop and go on one by one. */
#define SHARED_STOP_SHARE 0.75

void suspension_restore(struct suspension_watch *watch,
                        const struct segment_suspension_ledger *ledger)
{
    if (ledger->suspension_count == 0 || ledger->suspension_count > SEGMENT_SUSPENSIONS ||
        ledger->row_count > SEGMENT_SUSPENDED_ROWS || !(watch->ledger = malloc(sizeof *ledger)))
        return;
    *watch->ledger = *ledger;
}

void suspension_clear(struct suspension_watch *watch)
{
    free(watch->ledger);
    *watch = (struct suspension_watch){0};
}

static uint64_t passed_ticks(const struct suspension_watch *watch, const struct sighting *seen)
{
    return saturating_between(watch->last.at_ticks, seen->at_ticks);
}

/* Asleep or stopped, since the last sighting. */
static uint64_t idle_ticks(const struct suspension_watch *watch, const struct sighting *seen)
{
    return saturating_between(saturating_between(watch->last.ready_ticks, seen->ready_ticks),
                              passed_ticks(watch, seen));
}

bool suspension_is_possible(const struct suspension_watch *watch, const struct sighting *seen)
{
    return watch->last.is_stopped || !watch->last.at_ticks ||
           idle_ticks(watch, seen) > saturating_scaled(passed_ticks(watch, seen), SLIGHT_SHARE);
}

static struct segment_suspension *latest(const struct suspension_watch *watch)
{
    return &watch->ledger->suspensions[watch->ledger->suspension_count - 1];
}

uint64_t suspension_lasting_ticks(const struct suspension_watch *watch)
{
    return watch->last.is_stopped ? latest(watch)->stopped_ticks : 0;
}

static bool begin(struct suspension_watch *watch, uint64_t until_ticks, uint64_t ticks)
{
    if (!watch->ledger && !(watch->ledger = calloc(1, sizeof *watch->ledger)))
        return false;
    ledger_add(watch->ledger, until_ticks - ticks, until_ticks);
    return true;
}

static void prolong(struct suspension_watch *watch, uint64_t ticks)
{
    latest(watch)->until_ticks += ticks;
    latest(watch)->stopped_ticks += ticks;
}

static void end(struct suspension_watch *watch, uint64_t ticks, const struct sighting *seen)
{
    prolong(watch, ticks);
    if (latest(watch)->stopped_ticks < seen->shortest_ticks)
        watch->ledger->suspension_count--;
}

void suspension_follow(struct suspension_watch *watch, struct sighting seen)
{
    const uint64_t passed = watch->last.at_ticks ? passed_ticks(watch, &seen) : 0;
    const uint64_t idle = min_u64(idle_ticks(watch, &seen), passed);
    const uint64_t unwatched = min_u64(seen.unwatched_ticks, idle);
    if (!watch->last.at_ticks)
        watch->pace = 1;
    /* How much of the idle time was a stop, if one began or ended in it. */
    const uint64_t stopped = unwatched + saturating_scaled(idle - unwatched, (1 + watch->pace) / 2);
    if (watch->last.is_stopped && seen.is_stopped) {
        if (passed - idle <= saturating_scaled(passed, SLIGHT_SHARE)) {
            prolong(watch, passed);
        } else {
            end(watch, idle / 2, &seen);
            begin(watch, seen.at_ticks, idle / 2);
        }
    } else if (watch->last.is_stopped) {
        end(watch, stopped, &seen);
    } else if (seen.is_stopped) {
        seen.is_stopped = begin(watch, seen.at_ticks, stopped);
    } else if (seen.ready_ticks && unwatched && stopped >= seen.shortest_ticks &&
               unwatched >= saturating_scaled(seen.unwatched_ticks, SHARED_STOP_SHARE)) {
        begin(watch, seen.at_ticks, stopped);
    } else if (passed) {
        /* Over a moment, the kernel's sums say little. */
        const double weight = saturating_share(0, passed, seen.shortest_ticks / 4);
        watch->pace += weight * (1 - (double)idle / (double)passed - watch->pace);
    }
    watch->last = seen;
}
