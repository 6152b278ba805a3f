#include "aggregatord/analysis/compare/notes.h"

#include "aggregatord/analysis/compare/phrases.h"
#include "aggregatord/analysis/views/json.h"
#include "common/sentence.h"
#include "common/units.h"

#include <math.h>

#define SAME_START 0.1

enum { PROGRAMS_LISTED = 5, SIDES_LISTED = 5 };

struct pair {
    const struct side *base, *side;
    const struct change *change;
};

static void say_size(struct sentence *note, const struct side *side)
{
    sentence_add(note, "%s has %s on %s", side->called.text,
                 phrase_counted(side->ranks, "rank").text,
                 phrase_counted(side->nodes, "node").text);
}

static void say_programs(struct sentence *note, const struct side *side)
{
    const json_t *programs = json_object_get(side->report, "programs");
    const size_t count = json_array_size(programs);
    sentence_add(note, "%s has ", side->called.text);
    for (size_t i = 0; i < count && i < PROGRAMS_LISTED; i++) {
        const json_t *program = json_array_get(programs, i);
        const char *name = member_text(program, "program");
        sentence_add(note, "%s%.0f of %s", sentence_joint(i, count),
                     member_number(program, "ranks"), name ? mention(name).text : "?");
    }
    if (count > PROGRAMS_LISTED)
        sentence_add(note, " and %zu more programs", count - PROGRAMS_LISTED);
}

static void say_window(struct sentence *note, const struct side *side)
{
    sentence_add(note, "%s has %s", side->called.text, units_duration(side->wall_s).text);
    if (side_is_whole(side))
        sentence_add(note, ", the whole run");
    if (side->window_start_s > 0)
        sentence_add(note, " after the first %s", units_duration(side->window_start_s).text);
    if (side->paused_s > 0)
        sentence_add(note, ", without %s paused", units_duration(side->paused_s).text);
    if (side->cap)
        sentence_add(note, ", until the cap on %s", mention(side->cap).text);
}

static void contrast(struct sentence *note, const struct pair *pair, const char *what,
                     void (*say)(struct sentence *note, const struct side *side))
{
    sentence_add(note, "The runs differ in %s: ", what);
    say(note, pair->base);
    sentence_add(note, "; ");
    say(note, pair->side);
    sentence_add(note, ".");
}

static void note_sizes(struct sentence *note, const struct side *sides, size_t count)
{
    size_t differing = 0;
    for (size_t s = 1; s < count; s++) {
        if (!differ_by(sides->ranks, sides[s].ranks, 0) &&
            !differ_by(sides->nodes, sides[s].nodes, 0))
            continue;
        if (differing == 0) {
            sentence_add(note, "The runs differ in size: ");
            say_size(note, sides);
        }
        if (differing++ < SIDES_LISTED) {
            sentence_add(note, "; ");
            say_size(note, &sides[s]);
        }
    }
    if (differing > SIDES_LISTED)
        sentence_add(note, "; and %zu more", differing - SIDES_LISTED);
    sentence_add(note, "%s", differing > 0 ? "." : "");
}

static void note_programs(struct sentence *note, const struct pair *pair)
{
    if (!sides_share_programs(pair->base, pair->side))
        contrast(note, pair, "their programs' ranks", say_programs);
}

static void note_coverage(struct sentence *note, const struct pair *pair)
{
    const struct side *base = pair->base, *side = pair->side;
    if (!(base->wall_s > 0 && side->wall_s > 0) || (side_is_whole(base) && side_is_whole(side)))
        return;
    if (side_is_whole(base) || side_is_whole(side) ||
        differ_by(base->wall_s, side->wall_s, SAME_START) ||
        differ_by(base->window_start_s, side->window_start_s, SAME_START))
        contrast(note, pair, "coverage", say_window);
}

static void note_work(struct sentence *note, const struct pair *pair)
{
    const struct side *base = pair->base, *side = pair->side;
    const struct change *change = pair->change;
    if (change->unequal_in)
        sentence_add(note, "%s and %s may not have done the same work: they differ in %s.",
                     base->called.text, side->called.text, change->unequal_in);
    else if (change->basis != BASIS_WHOLE_RUN && change->work_ratio == 1 &&
             base->wall_s != side->wall_s)
        sentence_add(note,
                     "%s and %s count exactly the same work. If their calls all belong to the "
                     "set-up, that says nothing of their progress.",
                     base->called.text, side->called.text);
}

static void (*const pair_notes[])(struct sentence *note, const struct pair *pair) = {
    note_programs, note_coverage, note_work};

static void note_state(struct sentence *note, const struct side *side)
{
    if (side_is(side, "running"))
        sentence_add(note, "%s is still running.", side->called.text);
    else if (side_is(side, "aborted"))
        sentence_add(note, "%s aborted: a rank ended without MPI_Finalize.", side->called.text);
    else if (side_is(side, "lost"))
        sentence_add(note, "%s is lost: a node went silent.", side->called.text);
}

static bool has_note(const struct side *side, const json_t *note)
{
    const json_t *notes = json_object_get(side->report, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (json_equal(json_array_get(notes, i), note))
            return true;
    return false;
}

/* A report's own note, once for all the sides that have it. */
static void pass_on(struct sentence *note, const json_t *own, const struct side *sides,
                    size_t first, size_t count)
{
    for (size_t s = 0; s < first; s++)
        if (has_note(&sides[s], own))
            return;
    size_t having = 0;
    for (size_t s = first; s < count; s++)
        if (has_note(&sides[s], own) && having++ < SIDES_LISTED)
            sentence_add(note, "%s%s", s == first ? "" : ", ", sides[s].called.text);
    if (having > SIDES_LISTED)
        sentence_add(note, " and %zu more", having - SIDES_LISTED);
    sentence_add(note, ": %s", json_string_value(own));
}

/* Takes the notes, as array_with does, and leaves the note empty for the next. */
static json_t *with_note(json_t *notes, struct sentence *note)
{
    notes = *note->text ? array_with(notes, json_string(note->text)) : notes;
    *note->text = '\0';
    return notes;
}

json_t *compare_notes(const struct side *sides, const struct change *changes, size_t count)
{
    struct sentence note = {""};
    note_sizes(&note, sides, count);
    json_t *notes = with_note(json_array(), &note);
    for (size_t s = 1; s < count; s++)
        for (size_t i = 0; i < sizeof pair_notes / sizeof *pair_notes; i++) {
            pair_notes[i](&note, &(struct pair){sides, &sides[s], &changes[s]});
            notes = with_note(notes, &note);
        }
    for (size_t s = 0; s < count; s++) {
        note_state(&note, &sides[s]);
        notes = with_note(notes, &note);
        const json_t *own = json_object_get(sides[s].report, "notes");
        for (size_t i = 0; i < json_array_size(own); i++) {
            if (json_is_string(json_array_get(own, i)))
                pass_on(&note, json_array_get(own, i), sides, s, count);
            notes = with_note(notes, &note);
        }
    }
    return notes;
}
