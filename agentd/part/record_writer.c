#include "agentd/part/record_writer.h"

#include "agentd/base/wire_table.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <math.h>

/* What is asked for in a message: the same run will not encode to just the same size. */
#define ADVICE_MARGIN 1.25

/* A detail that does not fit is tried again with at most this share of its rows. */
#define LEAST_STEP 0.75

struct encoded {
    struct frame frame;
    size_t longest_rows;
    bool failed;
    struct error err;
};

static struct frame_header next_header(const struct journal *journal, enum frame_kind kind)
{
    return (struct frame_header){
        .kind = kind, .part = journal->id, .sequence = journal->sequence + 1};
}

static struct encoded encode(struct journal *journal, const struct record_source *source,
                             enum frame_kind kind, bool final)
{
    struct frame_header header = next_header(journal, kind);
    header.final = final;
    struct record_source numbered = *source;
    numbered.timelines_before = journal->timelines;
    struct encoded record = {0};
    record.failed = record_encode(journal->services->codec, &header, &numbered, &record.frame,
                                  &record.longest_rows, &record.err) != 0;
    return record;
}

static enum journal_outcome hand_over(struct journal *journal, const struct encoded *record)
{
    const struct part_services *services = journal->services;
    journal->sequence++;
    if (record->failed) {
        loss_log_lose_record(services->loss_log, record->err.text);
        return JOURNAL_LOST;
    }
    return services->sink.keep(services->sink.context, &record->frame) == 0 ? JOURNAL_KEPT
                                                                            : JOURNAL_LOST;
}

/* The charge comes first, so that a crash in between errs on the safe side. */
static enum journal_outcome spend_on(struct journal *journal, const struct record_source *source,
                                     const struct encoded *record, enum budget_claim claim)
{
    if (record->frame.size > budget_room(&journal->budget, source, claim))
        return JOURNAL_NO_ROOM;
    budget_charge(source, record->frame.size);
    return hand_over(journal, record);
}

static struct error shortfall(const struct journal *journal, const struct record_source *source)
{
    const uint64_t rank_bytes =
        saturating_scaled(journal->budget.detail_bytes, ADVICE_MARGIN) / source->rank_count;
    struct error message;
    caps_describe_shortfall(&message, budget_of_run(source),
                            identity_ranks_expected(&source->ranks[0]->identity),
                            max_u64(rank_bytes, CAPS_LEAST_RANK_BYTES));
    return message;
}

static struct encoded encode_cut(struct journal *journal, struct record_source source,
                                 struct record_cut cut, const char *notice, bool final)
{
    source.cut = cut;
    source.notice = notice;
    return encode(journal, &source, FRAME_DETAIL, final);
}

/* At each extent rows are cut, down to its least, before the next leaves out a kind of table. */
static const struct {
    size_t least_rows;
    const char *left_out;
    const char *cut_rows;
} extents[] = {
    [RECORD_WHOLE] = {16, "", "call sites, sizes, communicators, hotspots and peers"},
    [RECORD_NO_ARRIVALS] = {2, "waits are unclassified",
                            "call sites, sizes, communicators, hotspots and peers"},
    [RECORD_NO_BREAKDOWNS] = {0,
                              "call sites, sizes and communicators are left out, and waits are "
                              "unclassified",
                              "peers"},
    [RECORD_TOTALS] = {0, "the functions, peers and counters are left out", NULL},
    [RECORD_NO_REGIONS] = {0, "the functions, peers, counters and regions are left out", NULL},
};

static struct error notice_of(const struct record_cut *cut, const char *limit)
{
    const char *left_out = extents[cut->extent].left_out, *rows = extents[cut->extent].cut_rows;
    struct error notice;
    if (cut->limits_rows && rows)
        error_describe(&notice,
                       "To fit %s, %s%sonly the costliest %s have rows, and the rest are "
                       "summed.",
                       limit, left_out, *left_out ? "; " : "", rows);
    else
        error_describe(&notice, "To fit %s, %s.", limit, left_out);
    return notice;
}

static bool fits(const struct encoded *record, uint64_t room)
{
    return !record->failed && record->frame.size <= room;
}

/* A record shrinks no faster than its longest table, so this takes away no more than it must, but
 * for the least step. One that is too large for a frame has no size. */
static size_t fewer_rows(const struct encoded *record, uint64_t room, size_t least)
{
    const double share = record->failed ? 0.5 : (double)room / (double)record->frame.size;
    return max_u64(saturating_scaled(record->longest_rows, fmin(share, LEAST_STEP)), least);
}

/* `record` is the detail so far, and `cut` how it was cut. Gives the last attempt if none fits. */
static void cut_to_fit(struct journal *journal, const struct record_source *source,
                       struct encoded *record, struct record_cut *cut, uint64_t room,
                       const char *limit, bool final)
{
    while (!fits(record, room)) {
        const size_t least = extents[cut->extent].least_rows;
        if (record->longest_rows > least)
            *cut = (struct record_cut){cut->extent, true, fewer_rows(record, room, least)};
        else if (cut->extent < RECORD_NO_REGIONS)
            *cut = (struct record_cut){cut->extent + 1, cut->extent >= RECORD_NO_BREAKDOWNS, 0};
        else
            return;
        *record = encode_cut(journal, *source, *cut, notice_of(cut, limit).text, final);
    }
}

/* As whole as a frame and the sink allow. */
static struct encoded encode_detail(struct journal *journal, const struct record_source *source,
                                    struct record_cut *cut, bool final)
{
    const struct sink *sink = &journal->services->sink;
    const uint64_t room = sink->largest_bytes ? sink->largest_bytes(sink->context) : UINT64_MAX;
    *cut = (struct record_cut){0};
    struct encoded record = encode(journal, source, FRAME_DETAIL, final);
    cut_to_fit(journal, source, &record, cut, room,
               room < LIMIT_PAYLOAD_BYTES ? "the agent's --max-spool" : "a node's record", final);
    if (!record.failed)
        journal->budget.detail_bytes = record.frame.size;
    return record;
}

enum journal_outcome journal_write_state(struct journal *journal,
                                         const struct record_source *source, enum frame_kind kind,
                                         enum budget_claim claim)
{
    const bool final = claim == BUDGET_FINAL;
    if (kind != FRAME_DETAIL) {
        const struct encoded record = encode(journal, source, kind, final);
        return spend_on(journal, source, &record, claim);
    }
    const struct sink *sink = &journal->services->sink;
    if (sink->hold)
        sink->hold(sink->context, identity_ranks_expected(&source->ranks[0]->identity));
    struct record_cut cut;
    struct encoded record = encode_detail(journal, source, &cut, final);
    if (claim != BUDGET_ROUTINE && !record.failed)
        cut_to_fit(journal, source, &record, &cut, budget_room(&journal->budget, source, claim),
                   "--max-bytes", final);
    return spend_on(journal, source, &record, claim);
}

void journal_write_timeline(struct journal *journal, const struct record_source *source,
                            struct timeline *timeline, enum budget_claim claim)
{
    timeline_thin(timeline, budget_room(&journal->budget, source, claim));
    Wire__Timeline table;
    for (struct slices *slices; timeline_take(timeline, &table, &slices);) {
        Wire__Slices sliced = slices ? slices_table(slices) : (Wire__Slices)WIRE__SLICES__INIT;
        Wire__Record message = WIRE__RECORD__INIT;
        message.age_ns = source->age_ns;
        message.timeline = &table;
        message.slices = slices ? &sliced : NULL;
        message.timelines_before = journal->timelines;
        const struct frame_header header = next_header(journal, FRAME_TIMELINE);
        struct encoded record = {0};
        record.failed = codec_encode(journal->services->codec, &header, &message.base,
                                     &record.frame, &record.err) != 0;
        journal->timelines += spend_on(journal, source, &record, claim) != JOURNAL_NO_ROOM;
        columns_free(&table.base);
        slices_destroy(slices);
    }
}

void journal_idle_tick(struct journal *journal, const struct record_source *source,
                       bool may_be_last)
{
    const struct sink *sink = &journal->services->sink;
    if (!sink->touch) {
        const struct encoded record = encode(journal, source, FRAME_TICK, false);
        hand_over(journal, &record);
    } else if (!may_be_last ||
               journal_write_state(journal, source, FRAME_TICK, BUDGET_CLOSING) != JOURNAL_KEPT) {
        sink->touch(sink->context);
    }
}

/* A folder never exceeds its budget, and its launchers pass the message on. At a site only the
 * report can, so one record goes all the same. */
static void explain_shortfall(struct journal *journal, const struct record_source *source)
{
    const struct part_services *services = journal->services;
    struct error message = shortfall(journal, source);
    if (services->sink.touch) {
        loss_log_lose_record(services->loss_log, message.text);
        services->sink.touch(services->sink.context);
        return;
    }
    error_describe(&message, "The run's %s.", message.text);
    const struct record_cut least = {RECORD_NO_REGIONS, true, 0};
    const struct encoded record = encode_cut(journal, *source, least, message.text, true);
    hand_over(journal, &record);
}

void journal_finish(struct journal *journal, const struct record_source *source,
                    struct timeline *timeline, bool introduced)
{
    /* Learns how much to hold back for the final detail. */
    if (budget_of_run(source))
        encode_detail(journal, source, &(struct record_cut){0}, true);
    /* The timeline comes before the final detail, and after one that names all its ranks. */
    if (!introduced)
        journal_write_state(journal, source, FRAME_DETAIL, BUDGET_ROUTINE);
    journal_write_timeline(journal, source, timeline, BUDGET_CLOSING);
    if (journal_write_state(journal, source, FRAME_DETAIL, BUDGET_FINAL) == JOURNAL_NO_ROOM)
        explain_shortfall(journal, source);
}
