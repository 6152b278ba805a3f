#include "aggregatord/analysis/notes/notes.h"

#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/notes/kinds.h"
#include "aggregatord/analysis/notes/trace.h"
#include "proto/function.h"
#include "proto/launch.h"
#include "proto/limits.h"

#include <inttypes.h>

enum { RANGES_NAMED = 4, MOST_NOTES = 64 };

#define NOTABLE_WINDOW_SHARE 0.9

static bool is_missing(const struct membership *membership, const struct ranklist *chosen,
                       uint32_t rank)
{
    return ranklist_has(chosen, rank) && !membership_find(membership, rank);
}

static void say_missing_ranks(struct sentence *note, const struct figures *figures)
{
    struct ranklist chosen;
    struct error err;
    if (ranklist_parse(&chosen, figures->rank_list, &err) != 0)
        chosen = (struct ranklist){1, {{0, UINT32_MAX}}};
    size_t named = 0;
    for (uint32_t rank = ranklist_next(&chosen, 0); rank < figures->world_size;
         rank = ranklist_next(&chosen, rank + 1)) {
        if (!is_missing(figures->membership, &chosen, rank))
            continue;
        if (named == RANGES_NAMED) {
            sentence_add(note, ",...");
            return;
        }
        sentence_add(note, "%s%" PRIu32, named++ ? "," : "", rank);
        const uint32_t first = rank;
        while (rank + 1 < figures->world_size && is_missing(figures->membership, &chosen, rank + 1))
            rank++;
        if (rank > first)
            sentence_add(note, "-%" PRIu32, rank);
    }
}

static void note_missing(struct sentence *note, const struct figures *figures)
{
    if (figures->ranks_seen == figures->ranks_expected)
        return;
    sentence_add(note, "%s of %s ranks reported%s, and the figures leave out the rest (",
                 units_count(figures->ranks_seen).text, units_count(figures->ranks_expected).text,
                 figures->state == RUN_RUNNING ? " so far" : "");
    say_missing_ranks(note, figures);
    if (figures->state == RUN_ABORTED && figures->group.newest_s < LAUNCH_AT_ONCE_S) {
        sentence_add(note,
                     "). The run aborted at once, so they may not have got through MPI_Init.");
        return;
    }
    sentence_add(note, "). Put mpiwatch before every program on the launch line, and check that "
                       "each node's agent is running or that all nodes share the results folder.");
}

static void note_unseen_calls(struct sentence *note, const struct figures *figures)
{
    const uint32_t silent = functions_silent_ranks(figures);
    if (figures->membership->bypassed)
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

static void note_choice(struct sentence *note, const struct figures *figures)
{
    if (figures->ranks_expected < figures->world_size)
        sentence_add(note,
                     "--ranks %s chose %s of the run's %s ranks, and the figures are of those.",
                     mention(figures->rank_list).text, units_count(figures->ranks_expected).text,
                     units_count(figures->world_size).text);
}

static void note_filter(struct sentence *note, const struct figures *figures)
{
    if (figures->region)
        sentence_add(note,
                     "The figures are of region %" PRIu32 ", in %s rank%s. Ports, CPU time, memory "
                     "and the timeline are not kept by region.",
                     figures->region, units_count(figures->group.ranks).text,
                     plural(figures->group.ranks));
    else if (figures->group.ranks < figures->ranks_seen)
        sentence_add(note,
                     "The figures are of the %s selected rank%s; port counters are of whole nodes.",
                     units_count(figures->group.ranks).text, plural(figures->group.ranks));
}

static void say_cap(struct sentence *note, const struct cap_figures *caps)
{
    const bool timed = caps->reached == WIRE__CAP__CAP_TIME;
    const double limit = timed ? caps->max_time_s : caps->max_bytes;
    sentence_add(note, "the cap on %s", cap_name(caps->reached));
    if (!isnan(limit))
        sentence_add(note, " (%s)", (timed ? units_duration(limit) : units_size(limit)).text);
}

static void note_no_window(struct sentence *note, const struct figures *figures)
{
    if (is_collected(&figures->group))
        return;
    if (figures->group.paused_s > 0) {
        sentence_add(note,
                     figures->state == RUN_RUNNING
                         ? "Nothing has been collected yet: the run has been paused for %s, and "
                           "has not called MPI_Pcontrol(1)."
                         : "Nothing was collected: the run was paused for %s, and never resumed "
                           "with MPI_Pcontrol(1).",
                     units_duration(figures->group.paused_s).text);
        return;
    }
    if (figures->caps.reached) {
        sentence_add(note, "Nothing was collected: ");
        say_cap(note, &figures->caps);
        sentence_add(note, " left no room for it.");
        return;
    }
    sentence_add(note, figures->state == RUN_RUNNING
                           ? "Nothing has been collected yet: the run is younger than --start-after"
                           : "Nothing was collected: the run ended before --start-after");
    if (!isnan(figures->caps.start_after_s))
        sentence_add(note, " (%s)", units_duration(figures->caps.start_after_s).text);
    sentence_add(note, ".");
}

static void note_window(struct sentence *note, const struct figures *figures)
{
    const struct cap_figures *caps = &figures->caps;
    if (!is_collected(&figures->group) || (!caps->reached && caps->window_start_s == 0))
        return;
    sentence_add(note, figures->region ? "Regions were collected for %s" : "The figures are of %s",
                 units_duration(figures->group.collected_s).text);
    if (caps->window_start_s > 0)
        sentence_add(note, ", from %s after MPI_Init", units_duration(caps->window_start_s).text);
    if (caps->reached) {
        sentence_add(note, ", until ");
        say_cap(note, caps);
    }
    if (caps->reached && figures->group.capped_ranks < figures->group.ranks)
        sentence_add(note, " for %s of the ranks", units_count(figures->group.capped_ranks).text);
    if (figures->region) {
        sentence_add(note, ".");
        return;
    }
    sentence_add(note, "; the run %s %s.",
                 figures->state == RUN_RUNNING ? "goes on, after"
                 : figures->state == RUN_LOST  ? "took at least"
                                               : "took",
                 units_duration(figures->elapsed_s).text);
}

static void note_pauses(struct sentence *note, const struct figures *figures)
{
    const struct group_figures *group = &figures->group;
    if (!is_collected(group) || group->paused_s == 0)
        return;
    double collected_s = 0;
    uint32_t paused = 0;
    for (size_t r = 0; r < group->ranks; r++) {
        collected_s += figures->ranks[r].wall_s / group->ranks;
        paused += figures->ranks[r].is_paused;
    }
    sentence_add(note,
                 "The mean rank was paused by MPI_Pcontrol for %s (%.0f%% of its time), which the "
                 "figures leave out.",
                 units_duration(group->paused_s).text,
                 100 * fraction(group->paused_s, group->paused_s + collected_s));
    if (paused > 0)
        sentence_add(note, " %s rank%s %s.", units_count(paused).text, plural(paused),
                     figures->state != RUN_RUNNING ? "never resumed from the last pause"
                     : paused == 1                 ? "is paused now"
                                                   : "are paused now");
    if (group->paused_differently)
        sentence_add(note, " The ranks' pauses differ, so their balance is unknown.");
}

static void note_many_regions(struct sentence *note, const struct figures *figures)
{
    if (figures->region_count >= LIMIT_REGIONS)
        sentence_add(note, "Only the %s longest regions are listed.",
                     units_count(LIMIT_REGIONS).text);
}

static void note_unequal_windows(struct sentence *note, const struct figures *figures)
{
    double shortest_s = INFINITY;
    for (size_t r = 0; r < figures->group.ranks; r++)
        if (figures->ranks[r].cap)
            shortest_s = fmin(shortest_s, figures->ranks[r].collected_s);
    if (shortest_s < NOTABLE_WINDOW_SHARE * figures->group.collected_s)
        sentence_add(note,
                     "Some ranks were capped after only %s; balance and throughput allow for that.",
                     units_duration(shortest_s).text);
}

static void note_lost(struct sentence *note, const struct figures *figures)
{
    uint32_t lost = 0;
    for (size_t r = 0; r < figures->group.ranks; r++)
        lost += figures->ranks[r].state == RUN_LOST && !figures->ranks[r].cap;
    if (lost > 0)
        sentence_add(note, "The figures of %s rank%s stop at the last report of a silent agent.",
                     units_count(lost).text, plural(lost));
}

static void note_missed_requests(struct sentence *note, const struct figures *figures)
{
    uint64_t missed = 0;
    for (size_t r = 0; r < figures->group.ranks; r++)
        missed = count_sum(missed, figures->ranks[r].missed_requests);
    if (missed > 0)
        sentence_add(note,
                     "The bytes of %s request%s are missing: freed before %s completed, or too "
                     "many were pending at once.",
                     units_count(missed).text, plural(missed), missed == 1 ? "it" : "they");
}

/* A few calls in other threads can still hold most of the waiting. */
static void note_time_of_threads(struct sentence *note, const struct figures *figures)
{
    const double notable_share = 0.05;
    double others_s = 0, wall_s = 0;
    for (size_t f = 0; f < figures->function_count; f++)
        if (function_class(figures->functions[f].id) != CLASS_LIFECYCLE)
            others_s += figures->functions[f].time_s;
    for (size_t r = 0; r < figures->group.ranks; r++) {
        others_s -= figures->ranks[r].mpi_s;
        wall_s += figures->ranks[r].wall_s;
    }
    if (figures->group.other_thread_calls > 0 && others_s > notable_share * wall_s)
        sentence_add(note,
                     "Other threads than the one that initialised MPI spend %s a rank in MPI. The "
                     "tables of functions and call sites have that time; MPI time does not.",
                     units_duration(others_s / figures->group.ranks).text);
}

static void note_threads(struct sentence *note, const struct figures *figures)
{
    const struct group_figures *group = &figures->group;
    const char *whose = NULL;
    for (size_t p = 0; p < figures->program_count && !group_hides_waits(group); p++)
        if (group_hides_waits(&figures->programs[p].group)) {
            group = &figures->programs[p].group;
            whose = figures->programs[p].name;
        }
    if (group->works_elsewhere)
        sentence_add(note,
                     "The threads that initialised MPI%s%s only communicate while others run, so "
                     "load balance and the efficiencies are unknown.",
                     whose ? " in " : "", whose ? mention(whose).text : "");
    else if (group_hides_waits(group))
        sentence_add(
            note,
            "Other threads than the one that initialised MPI make %.0f%% of the calls%s%s, "
            "so load balance and the efficiencies are unknown. MPI time is that one "
            "thread's; the function table has all threads.",
            100 * fraction((double)group->other_thread_calls, (double)group->calls),
            whose ? " of " : "", whose ? mention(whose).text : "");
    else
        note_time_of_threads(note, figures);
}

static void note_idle_ranks(struct sentence *note, const struct figures *figures)
{
    const struct group_figures *group = &figures->group;
    const struct rank_figures *idlest = NULL;
    uint32_t count = 0;
    for (const struct rank_figures *rank = figures->ranks; rank < figures->ranks + group->ranks;
         rank++)
        if (rank->blocked.idle_s > 2 * GROUP_NOTABLE_IDLE_SHARE * group->wall_s) {
            count++;
            idlest = !idlest || rank->blocked.idle_s > idlest->blocked.idle_s ? rank : idlest;
        }
    if (!idlest || !group->slowest)
        return;
    sentence_add(note, "Rank %" PRIu32 " is blocked outside MPI for %s in which it has no work",
                 idlest->rank, units_duration(idlest->blocked.idle_s).text);
    if (count > 1)
        sentence_add(note, ", and %s more for less", units_count(count - 1).text);
    sentence_add(note, ". Compute time includes that; load balance and the efficiencies do not.");
}

static void note_programs(struct sentence *note, const struct figures *figures)
{
    if (figures->program_count > 1)
        sentence_add(
            note, "The run's load balance and MPI time mix %s programs; go by each program's own.",
            units_count(figures->program_count).text);
}

static void note_guess(struct sentence *note, const struct figures *figures)
{
    if (figures->membership->guessed && figures->ranks_expected > 1)
        sentence_add(note, "The launcher did not identify this launch, so its ranks were grouped "
                           "by a guess. Give launches that overlap a --job each.");
}

static note_writer *const writers[] = {
    note_missing,         note_unseen_calls,  note_choice,          note_filter,
    note_no_window,       note_window,        note_pauses,          note_suspension,
    note_serial_phase,    note_many_regions,  note_unequal_windows, note_lost,
    note_old_tables,      note_threads,       note_programs,        note_port_gaps,
    note_port_errors,     note_congestion,    note_shared_nodes,    note_guess,
    note_missed_requests, note_timeline_gaps, note_openmp_gaps,     note_openmp_ranks,
    note_accelerators,    note_idle_ranks,
};

static int add_once(json_t *notes, const char *prefix, const char *text)
{
    json_t *note = json_sprintf("%s%s", prefix, text);
    bool skipped = note && json_array_size(notes) >= MOST_NOTES;
    for (size_t i = 0; note && !skipped && i < json_array_size(notes); i++)
        skipped = json_equal(json_array_get(notes, i), note);
    if (!skipped)
        return json_array_append_new(notes, note);
    json_decref(note);
    return 0;
}

static int add_agents_notes(json_t *notes, const struct membership *membership)
{
    for (size_t s = 0; s < membership->placed_count; s++) {
        const Wire__Launch *launch = part_launch(membership->placed_parts[s].part);
        for (size_t i = 0; i < launch->n_notices; i++)
            if (add_once(notes, "", launch->notices[i]) != 0)
                return -1;
        for (size_t i = 0; i < launch->n_ignored_settings; i++)
            if (add_once(notes, "Ignored a setting: ", launch->ignored_settings[i]) != 0)
                return -1;
    }
    return 0;
}

int notes_add(json_t *notes, const struct sentence *note)
{
    return *note->text ? json_array_append_new(notes, json_string(note->text)) : 0;
}

json_t *notes_of(const struct figures *figures, const struct figures *whole,
                 const struct identified_network *network)
{
    json_t *notes = json_array();
    bool failed = !notes;
    for (size_t i = 0; !failed && i < sizeof writers / sizeof *writers; i++) {
        struct sentence note = {""};
        writers[i](&note, figures);
        failed = notes_add(notes, &note) != 0;
    }
    struct sentence faster_port = {""};
    if (network)
        note_faster_port(&faster_port, whole, network);
    if (!failed && notes_add(notes, &faster_port) == 0 &&
        add_agents_notes(notes, figures->membership) == 0 &&
        notes_add_sampling(notes, figures) == 0 && notes_add_trace(notes, figures) == 0)
        return notes;
    json_decref(notes);
    return NULL;
}
