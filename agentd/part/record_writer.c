#include "agentd/part/record_writer.h"

#include "agentd/record/tables.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <math.h>

/* Added to the cap that a message advises, since a rerun will not encode to just the same size. */
#define ADVICE_MARGIN 1.25

/* A detail that does not fit is tried again with at most this share of its rows. */
#define LEAST_STEP 0.75

struct encoded {
    struct frame frame;
    size_t longest_rows;
    bool failed;
    struct error err;
};

static struct frame_header next_header(const struct record_writer *writer, enum frame_kind kind)
{
    return (struct frame_header){
        .kind = kind, .part = writer->id, .sequence = writer->sequence + 1};
}

static struct encoded encode(struct record_writer *writer, const struct record_source *source,
                             enum frame_kind kind, bool final)
{
    struct frame_header header = next_header(writer, kind);
    header.final = final;
    struct record_source numbered = *source;
    numbered.timelines_before = writer->timelines;
    struct encoded record = {0};
    record.failed = record_encode(writer->services->codec, &header, &numbered, &record.frame,
                                  &record.longest_rows, &record.err) != 0;
    return record;
}

/* A detail replaces the one before it, so only its growth takes room in the store. */
static void charge_quota(struct record_writer *writer, struct user_quota *quota,
                         const struct frame *frame)
{
    if (frame->header.kind == FRAME_TIMELINE) {
        user_quota_charge(quota, RESOURCE_STORED_BYTES, frame->size);
    } else if (frame->size > writer->largest_bytes) {
        user_quota_charge(quota, RESOURCE_STORED_BYTES, frame->size - writer->largest_bytes);
        writer->largest_bytes = frame->size;
    }
}

static enum write_outcome hand_over(struct record_writer *writer,
                                    const struct record_source *source,
                                    const struct encoded *record)
{
    const struct part_services *services = writer->services;
    writer->sequence++;
    if (record->failed) {
        loss_log_lose_record(services->loss_log, record->err.text);
        return WRITE_LOST;
    }
    struct frame frame = record->frame;
    frame.owner = source->ranks[0]->identity.uid;
    charge_quota(writer, source->ranks[0]->quota, &frame);
    return services->sink.keep(services->sink.context, &frame) == 0 ? WRITE_KEPT : WRITE_LOST;
}

/* The cap is charged before the write, so that a crash in between cannot lead to overspending. */
static enum write_outcome spend_on(struct record_writer *writer, const struct record_source *source,
                                   const struct encoded *record, enum byte_cap_claim claim)
{
    if (record->frame.size > byte_cap_room(&writer->cap, source, claim))
        return WRITE_NO_ROOM;
    byte_cap_charge(source, record->frame.size);
    return hand_over(writer, source, record);
}

static struct error shortfall(const struct record_writer *writer,
                              const struct record_source *source)
{
    const uint64_t rank_bytes =
        saturating_scaled(writer->cap.detail_bytes, ADVICE_MARGIN) / source->rank_count;
    struct error message;
    caps_describe_shortfall(&message, byte_cap_of_run(source),
                            source->ranks[0]->identity.ranks_expected,
                            max_u64(rank_bytes, CAPS_LEAST_RANK_BYTES));
    return message;
}

static struct encoded encode_cut(struct record_writer *writer, struct record_source source,
                                 struct record_cut cut, const char *notice, bool final)
{
    source.cut = cut;
    source.notice = notice;
    return encode(writer, &source, FRAME_DETAIL, final);
}

static bool fits(const struct encoded *record, uint64_t room)
{
    return !record->failed && record->frame.size <= room;
}

/* The rows to try next. A record shrinks no faster than its longest table, so this cuts no more
 * than is needed, apart from LEAST_STEP. A record too large for a frame has no size, and is
 * halved. */
static size_t fewer_rows(const struct encoded *record, uint64_t room, size_t least)
{
    const double share = record->failed ? 0.5 : (double)room / (double)record->frame.size;
    return max_u64(saturating_scaled(record->longest_rows, fmin(share, LEAST_STEP)), least);
}

/* `record` is the detail so far, and `cut` how it was cut. Gives the last attempt if none fits. */
static void cut_to_fit(struct record_writer *writer, const struct record_source *source,
                       struct encoded *record, struct record_cut *cut, uint64_t room,
                       const char *limit, bool final)
{
    while (!fits(record, room)) {
        const size_t least = tables_least_rows(cut->extent);
        if (record->longest_rows > least)
            *cut = (struct record_cut){cut->extent, true, fewer_rows(record, room, least)};
        else if (cut->extent < RECORD_TOTALS)
            *cut = (struct record_cut){.extent = cut->extent + 1};
        else
            return;
        *record = encode_cut(writer, *source, *cut, tables_notice(cut, limit).text, final);
    }
}

/* Encodes as much of the detail as a frame and the sink allow. */
static struct encoded encode_detail(struct record_writer *writer,
                                    const struct record_source *source, struct record_cut *cut,
                                    bool final)
{
    const struct sink *sink = &writer->services->sink;
    const uint64_t room = sink->largest_bytes ? sink->largest_bytes(sink->context) : UINT64_MAX;
    *cut = (struct record_cut){0};
    struct encoded record = encode(writer, source, FRAME_DETAIL, final);
    cut_to_fit(writer, source, &record, cut, room,
               room < LIMIT_PAYLOAD_BYTES ? "the agent's --max-spool" : "a node's record", final);
    if (!record.failed)
        writer->cap.detail_bytes = record.frame.size;
    return record;
}

enum write_outcome record_writer_write_state(struct record_writer *writer,
                                             const struct record_source *source,
                                             enum frame_kind kind, enum byte_cap_claim claim)
{
    const bool final = claim == BYTE_CAP_FINAL;
    if (kind != FRAME_DETAIL) {
        const struct encoded record = encode(writer, source, kind, final);
        return spend_on(writer, source, &record, claim);
    }
    const struct sink *sink = &writer->services->sink;
    if (sink->hold)
        sink->hold(sink->context, source->ranks[0]->identity.ranks_expected);
    struct record_cut cut;
    struct encoded record = encode_detail(writer, source, &cut, final);
    if (claim != BYTE_CAP_ROUTINE && !record.failed)
        cut_to_fit(writer, source, &record, &cut, byte_cap_room(&writer->cap, source, claim),
                   "--max-bytes", final);
    return spend_on(writer, source, &record, claim);
}

void record_writer_write_timeline(struct record_writer *writer, const struct record_source *source,
                                  struct part_timeline *timeline, enum byte_cap_claim claim)
{
    timeline_thin(timeline, byte_cap_room(&writer->cap, source, claim));
    Wire__Timeline table;
    for (struct slices *slices; timeline_take(timeline, &table, &slices);) {
        Wire__Slices sliced = slices ? slices_table(slices) : (Wire__Slices)WIRE__SLICES__INIT;
        Wire__Record message = WIRE__RECORD__INIT;
        message.age_ns = source->age_ns;
        message.timeline = &table;
        message.slices = slices ? &sliced : NULL;
        message.timelines_before = writer->timelines;
        const struct frame_header header = next_header(writer, FRAME_TIMELINE);
        struct encoded record = {0};
        record.failed = codec_encode(writer->services->codec, &header, &message.base, &record.frame,
                                     &record.err) != 0;
        writer->timelines += spend_on(writer, source, &record, claim) != WRITE_NO_ROOM;
        wire_table_free(&table.base);
        slices_destroy(slices);
    }
}

void record_writer_idle_totals(struct record_writer *writer, const struct record_source *source,
                               bool may_be_last)
{
    const struct sink *sink = &writer->services->sink;
    if (!sink->touch) {
        const struct encoded record = encode(writer, source, FRAME_TOTALS, false);
        hand_over(writer, source, &record);
    } else if (!may_be_last || record_writer_write_state(writer, source, FRAME_TOTALS,
                                                         BYTE_CAP_CLOSING) != WRITE_KEPT) {
        sink->touch(sink->context);
    }
}

/* A results folder never exceeds the byte cap, and its launchers print the message. At a site only
 * the report can show it, so one record is sent in spite of the cap. */
static void explain_shortfall(struct record_writer *writer, const struct record_source *source)
{
    const struct part_services *services = writer->services;
    struct error message = shortfall(writer, source);
    if (services->sink.touch) {
        loss_log_lose_record(services->loss_log, message.text);
        services->sink.touch(services->sink.context);
        return;
    }
    error_describe(&message, "The run's %s.", message.text);
    const struct record_cut least = {RECORD_TOTALS, true, 0};
    const struct encoded record = encode_cut(writer, *source, least, message.text, true);
    hand_over(writer, source, &record);
}

void record_writer_finish(struct record_writer *writer, const struct record_source *source,
                          struct part_timeline *timeline, bool detailed)
{
    /* Learns how much to hold back for the final detail. */
    if (byte_cap_of_run(source))
        encode_detail(writer, source, &(struct record_cut){0}, true);
    /* The timeline comes before the final detail, and after one that names all its ranks. */
    if (!detailed)
        record_writer_write_state(writer, source, FRAME_DETAIL, BYTE_CAP_ROUTINE);
    record_writer_write_timeline(writer, source, timeline, BYTE_CAP_CLOSING);
    if (record_writer_write_state(writer, source, FRAME_DETAIL, BYTE_CAP_FINAL) == WRITE_NO_ROOM)
        explain_shortfall(writer, source);
}
