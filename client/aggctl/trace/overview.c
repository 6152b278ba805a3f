#include "client/aggctl/trace/overview.h"

#include "aggregatord/analysis/views/trace.h"
#include "client/aggctl/text/prose.h"
#include "client/aggctl/text/table.h"
#include "client/aggctl/views/summary.h"
#include "common/sentence.h"
#include "common/units.h"

#include <inttypes.h>

enum { LATE_RANKS_SHOWN = 5 };

#define LEAST_SHARE_SHOWN 0.0005 /* less would read 0.0% */

static double caused_wait_s(const json_t *row)
{
    return json_number_value(field_get(row, "caused_wait_s"));
}

/* Those that others waited for, the longest first. */
static json_t *late_ranks_of(const struct traced_run *run)
{
    json_t *rows = json_array();
    int result = 0;
    for (size_t i = 0; i < run->replayed->rank_count; i++) {
        const struct replayed_rank *rank = &run->replayed->ranks[i];
        if (rank->caused_wait_s > 0)
            result |= json_array_append_new(
                rows, json_pack("{sI ss? sf}", "rank", (json_int_t)rank->rank, "node",
                                run->lanes[run->first_lanes[rank->rank]].node, "caused_wait_s",
                                rank->caused_wait_s));
    }
    json_t *sorted = result == 0 ? table_sort_rows(rows, caused_wait_s) : NULL;
    json_decref(rows);
    return sorted;
}

json_t *overview_of(const struct traced_run *run)
{
    const json_t *report = run->report;
    json_t *overview =
        json_pack("{sO sO sO so so s[]}", "job", field_get(report, "job"), "run",
                  field_get(report, "run"), "state", field_get(report, "state"), "trace",
                  replayed_json(run->replayed), "late_ranks", late_ranks_of(run), "notes");
    json_t *notes = field_get(overview, "notes");
    json_array_extend(notes, field_get(overview, "trace.notes"));
    json_array_extend(notes, field_get(report, "notes"));
    json_object_del(field_get(overview, "trace"), "notes");
    return overview;
}

static void say_count(struct prose *prose, uint64_t count, const char *noun)
{
    prose_append(prose, "%s %s%s", units_count(count).text, noun, plural(count));
}

static struct prose ranks_of(const struct replayed *replayed)
{
    struct prose prose = {""};
    prose_append(&prose, "%s of %s", units_count(replayed->rank_count).text,
                 units_count(replayed->totals.world_size).text);
    if (replayed->totals.whole_ranks == replayed->rank_count)
        prose_append(&prose, ", from MPI_Init to MPI_Finalize");
    else if (replayed->totals.whole_ranks)
        prose_append(&prose, "; %s of them from MPI_Init to MPI_Finalize",
                     units_count(replayed->totals.whole_ranks).text);
    return prose;
}

static struct prose time_of(const struct replayed *replayed)
{
    double traced_s = 0;
    for (size_t i = 0; i < replayed->rank_count; i++)
        traced_s += replayed->ranks[i].traced_s / (double)replayed->rank_count;
    struct prose prose = {""};
    prose_append(&prose, "%s of the mean rank, on a clock that runs from 0 to %s",
                 units_duration(traced_s).text,
                 units_duration((double)replayed->totals.span_ns / NS_PER_S).text);
    return prose;
}

static struct prose events_of(const struct replayed *replayed)
{
    struct prose prose = {""};
    prose_append(&prose, "%s, of ", units_count(replayed->totals.events).text);
    say_count(&prose, replayed->totals.calls, "call");
    prose_append(&prose, "; stored in %s", units_size((double)replayed->totals.bytes).text);
    return prose;
}

static struct prose gaps_of(const struct replayed *replayed)
{
    struct prose prose = {""};
    for (int32_t cause = 0; cause < TRACE_GAP_CAUSE_COUNT; cause++)
        if (replayed->totals.gaps[cause])
            prose_append(&prose, "%s%s (%s)", *prose.text ? ", " : "",
                         units_count(replayed->totals.gaps[cause]).text, gap_cause_name(cause));
    if (!*prose.text)
        prose_append(&prose, "none");
    return prose;
}

static void say_if_any(struct prose *prose, uint64_t count, const char *what)
{
    if (count)
        prose_append(prose, ", %s %s", units_count(count).text, what);
}

static struct prose messages_of(const struct replayed *replayed)
{
    const struct replayed_totals *totals = &replayed->totals;
    struct prose prose = {""};
    prose_append(&prose, "%s matched", units_count(totals->matched_messages).text);
    say_if_any(&prose, totals->unreceived_messages, "never received");
    say_if_any(&prose, totals->unmatched_sends, "seen only at the sender");
    say_if_any(&prose, totals->unmatched_receives, "seen only at the receiver");
    return prose;
}

static struct prose collectives_of(const struct replayed *replayed)
{
    struct prose prose = {""};
    say_count(&prose, replayed->totals.matched_collectives, "call");
    prose_append(&prose, " matched");
    say_if_any(&prose, replayed->totals.unmatched_collectives, "not");
    return prose;
}

static struct prose split_of(const struct replayed *replayed)
{
    const struct time_split split = replayed->totals.split;
    const struct {
        const char *name;
        double time_s;
    } parts[] = {{"wait", split.wait_s},
                 {"transfer", split.transfer_s},
                 {"file I/O", split.file_s},
                 {"unclassified", split.unclassified_s}};
    struct prose prose = {""};
    const double whole_s = time_split_sum(split);
    prose_append(&prose, "%s in all ranks", units_duration(whole_s).text);
    for (size_t i = 0, said = 0; i < sizeof parts / sizeof *parts; i++)
        if (parts[i].time_s > whole_s * LEAST_SHARE_SHOWN)
            prose_append(&prose, "%s %.1f%% %s", said++ ? "," : ":",
                         100 * parts[i].time_s / whole_s, parts[i].name);
    return prose;
}

static void print_late_ranks(FILE *out, const json_t *rows, double wait_s)
{
    struct prose prose = {""};
    for (size_t i = 0; i < json_array_size(rows) && i < LATE_RANKS_SHOWN; i++) {
        const json_t *row = json_array_get(rows, i);
        prose_append(&prose, "%srank %" PRIu64 " %s (%.0f%%%s)", i ? ", " : "",
                     field_count(row, "rank"), units_duration(caused_wait_s(row)).text,
                     100 * caused_wait_s(row) / wait_s, i ? "" : " of the wait");
    }
    if (json_array_size(rows) > LATE_RANKS_SHOWN)
        prose_append(&prose, ", and %s more",
                     units_count(json_array_size(rows) - LATE_RANKS_SHOWN).text);
    if (*prose.text)
        prose_print(out, "Waited for   ", prose.text);
}

void overview_print(FILE *out, const struct traced_run *run, const json_t *overview)
{
    static const struct {
        const char *lead;
        struct prose (*of)(const struct replayed *replayed);
    } lines[] = {
        {"Ranks        ", ranks_of},    {"Traced       ", time_of},
        {"Events       ", events_of},   {"Gaps         ", gaps_of},
        {"Messages     ", messages_of}, {"Collectives  ", collectives_of},
        {"MPI time     ", split_of},
    };
    prose_print(out, "", summary_title(run->report).text);
    fputc('\n', out);
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        prose_print(out, lines[i].lead, lines[i].of(run->replayed).text);
    print_late_ranks(out, field_get(overview, "late_ranks"), run->replayed->totals.split.wait_s);
    if (json_array_size(field_get(overview, "notes")) > 0)
        fputc('\n', out);
    prose_print_each(out, "Note: ", field_get(overview, "notes"));
}
