#include "aggregatord/analysis/notes/trace.h"

#include "aggregatord/analysis/notes/kinds.h"
#include "aggregatord/analysis/waits/traced.h"
#include "common/units.h"

static void note_ranks(struct sentence *note, const struct replayed *replayed)
{
    if (replayed->rank_count < replayed->totals.world_size)
        sentence_add(
            note, "The trace has %s of %s ranks; time that depends on the others is unclassified.",
            units_count(replayed->rank_count).text, units_count(replayed->totals.world_size).text);
}

static void note_gaps(struct sentence *note, const struct replayed *replayed)
{
    const struct replayed_totals *totals = &replayed->totals;
    const uint64_t gaps = totals->gaps[TRACE_GAP_OVERRUN] + totals->gaps[TRACE_GAP_MISSING];
    if (gaps == 0)
        return;
    sentence_add(note, "The trace has %s gap%s", units_count(gaps).text, plural(gaps));
    if (totals->lost_events)
        sentence_add(note, ", with at least %s event%s lost", units_count(totals->lost_events).text,
                     plural(totals->lost_events));
    sentence_add(note, ": %s%s%s.", totals->gaps[TRACE_GAP_OVERRUN] ? "the agent fell behind" : "",
                 totals->gaps[TRACE_GAP_OVERRUN] && totals->gaps[TRACE_GAP_MISSING] ? ", and " : "",
                 totals->gaps[TRACE_GAP_MISSING] ? "blocks are missing" : "");
}

static void note_budget(struct sentence *note, const struct replayed *replayed)
{
    if (replayed->totals.gaps[TRACE_GAP_BUDGET])
        sentence_add(note,
                     "The trace ends early, where it reached its budget; --max-bytes sets that.");
}

static void note_damage(struct sentence *note, const struct replayed *replayed)
{
    const uint64_t damaged = replayed->totals.damaged;
    if (damaged)
        sentence_add(note, "The trace is cut or damaged in %s place%s; the rest was read.",
                     units_count(damaged).text, plural(damaged));
}

static void note_unmatched(struct sentence *note, const struct replayed *replayed)
{
    const struct replayed_totals *totals = &replayed->totals;
    if (totals->unmatched_sends || totals->unmatched_receives || totals->unmatched_collectives)
        sentence_add(
            note,
            "In the trace, %s send%s, %s receive%s and %s collective call%s could not be "
            "matched; what cannot be told of their time is unclassified.",
            units_count(totals->unmatched_sends).text, plural(totals->unmatched_sends),
            units_count(totals->unmatched_receives).text, plural(totals->unmatched_receives),
            units_count(totals->unmatched_collectives).text, plural(totals->unmatched_collectives));
}

static void note_unreceived(struct sentence *note, const struct replayed *replayed)
{
    const uint64_t messages = replayed->totals.unreceived_messages;
    if (messages)
        sentence_add(note, "%s message%s sent and never received (aggctl query --view unreceived).",
                     units_count(messages).text, messages == 1 ? " was" : "s were");
}

static void note_coarse(struct sentence *note, const struct replayed *replayed)
{
    if (replayed->totals.coarse_s > 0)
        sentence_add(
            note,
            "For %s of the trace so many ranks waited on one another that their waits were "
            "followed at sampled instants, not at every event.",
            units_duration(replayed->totals.coarse_s).text);
}

int notes_add_replay(json_t *notes, const struct replayed *replayed)
{
    static void (*const writers[])(struct sentence *, const struct replayed *) = {
        note_ranks,     note_gaps,       note_budget, note_damage,
        note_unmatched, note_unreceived, note_coarse};
    for (size_t i = 0; i < sizeof writers / sizeof *writers; i++) {
        struct sentence note = {""};
        writers[i](&note, replayed);
        if (notes_add(notes, &note) != 0)
            return -1;
    }
    return 0;
}

int notes_add_trace(json_t *notes, const struct figures *figures)
{
    const struct run_trace *trace = figures->trace;
    if (figures->region)
        return 0;
    if (figures->waits.replayed)
        return notes_add_replay(notes, figures->waits.replayed);
    struct sentence note = {""};
    if (!trace->replayed) {
        if (*trace->why_not.text)
            sentence_add(&note, "The run has a trace, but wait and transfer are estimates: %s.",
                         trace->why_not.text);
        return notes_add(notes, &note);
    }
    sentence_add(
        &note,
        "The run has a trace of %.0f%% of its window, which 'aggctl trace' shows; wait and "
        "transfer here are estimates for all of it.",
        floor(100 * traced_share(figures)));
    struct sentence budget = {""}, damage = {""};
    note_budget(&budget, trace->replayed);
    note_damage(&damage, trace->replayed);
    return notes_add(notes, &note) | notes_add(notes, &budget) | notes_add(notes, &damage);
}
