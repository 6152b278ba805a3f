#include "tests/unit/aggregator/store_rig.h"

#include "aggregatord/store/runs/finished_run.h"
#include "aggregatord/store/runs/intake.h"
#include "aggregatord/store/sqlite/open.h"
#include "common/units.h"

struct reader rig_open(void)
{
    struct error err;
    const struct reader rig = {.database = open_temporary(&err), .codec = codec_create(&err)};
    cr_assert(rig.database && rig.codec, "%s", err.text);
    database_begin_writing(rig.database);
    return rig;
}

void rig_close(const struct reader *rig)
{
    struct error err;
    cr_assert_eq(database_commit(rig->database, &err), 0, "%s", err.text);
    database_destroy(rig->database);
    codec_destroy(rig->codec);
}

static size_t deliver(const struct reader *rig, const struct frame_header *header,
                      const Wire__Record *record)
{
    struct error err;
    struct frame frame;
    cr_assert_eq(codec_encode(rig->codec, header, &record->base, &frame, &err), 0, "%s", err.text);
    const struct intake_context intake = {.heard_unix_s = 1000};
    return intake_record(rig->database, rig->codec, &frame, &intake, &err) == 0 ? frame.size : 0;
}

/* Gives every column of a table `rows` zeros. */
static void fill_with_zeros(ProtobufCMessage *table, size_t rows)
{
    static uint64_t zeros[RIG_MOST_RANKS];
    for (uint32_t f = 0; f < table->descriptor->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &table->descriptor->fields[f];
        *(size_t *)((char *)table + field->quantifier_offset) = rows;
        *(void **)((char *)table + field->offset) = zeros;
    }
}

static size_t deliver_detail(const struct reader *rig, const struct frame_header *header,
                             const struct rig_part *part, Wire__Record record)
{
    uint64_t instances[RIG_MOST_RANKS];
    for (uint32_t i = 0; i < part->ranks; i++)
        instances[i] = (uint64_t)part->processes << 32 | (part->first + i);
    Wire__Launch launch = WIRE__LAUNCH__INIT;
    launch.job = part->job ? part->job : "1";
    launch.node = "n";
    launch.step = part->step ? part->step : "";
    launch.uid = part->uid;
    launch.world_size = part->world_size;
    launch.invocation = part->invocation;
    launch.start_unix_ns = part->start_s * NS_PER_S;
    Wire__Programs programs = WIRE__PROGRAMS__INIT;
    fill_with_zeros(&programs.base, 1);
    char *names[] = {"app"};
    programs.name = programs.executable = names;
    Wire__Members members = WIRE__MEMBERS__INIT;
    fill_with_zeros(&members.base, part->ranks);
    members.instance = instances;
    Wire__Functions functions = WIRE__FUNCTIONS__INIT;
    Wire__Peers peers = WIRE__PEERS__INIT;
    Wire__Detail detail = WIRE__DETAIL__INIT;
    detail.launch = &launch;
    detail.programs = &programs;
    detail.members = &members;
    detail.functions = &functions;
    detail.peers = &peers;
    record.detail = &detail;
    return deliver(rig, header, &record);
}

size_t rig_send(const struct reader *rig, struct rig_part part, enum rig_record record,
                uint64_t sequence)
{
    static const enum frame_kind kinds[] = {FRAME_TOTALS, FRAME_DETAIL, FRAME_DETAIL,
                                            FRAME_TIMELINE};
    const struct frame_header header = {kinds[record], record == RIG_FINAL, part.id, sequence};
    uint32_t ranks[RIG_MOST_RANKS], states[RIG_MOST_RANKS];
    uint64_t counts[RIG_MOST_RANKS];
    for (uint32_t i = 0; i < part.ranks; i++) {
        ranks[i] = part.first + i;
        states[i] = header.final ? WIRE__RANK_STATE__RANK_FINISHED : WIRE__RANK_STATE__RANK_RUNNING;
        counts[i] = sequence;
    }
    Wire__Record message = WIRE__RECORD__INIT;
    if (record == RIG_TIMELINE) {
        Wire__Timeline timeline = WIRE__TIMELINE__INIT;
        fill_with_zeros(&timeline.base, 1);
        timeline.rank = ranks;
        message.timeline = &timeline;
        return deliver(rig, &header, &message);
    }
    Wire__Totals totals = WIRE__TOTALS__INIT;
    Wire__Ports ports = WIRE__PORTS__INIT;
    fill_with_zeros(&totals.base, part.ranks);
    totals.rank = ranks;
    totals.state = states;
    totals.calls = totals.window_ns = totals.since_init_ns = counts;
    message.totals = &totals;
    message.ports = &ports;
    return record == RIG_TOTALS ? deliver(rig, &header, &message)
                                : deliver_detail(rig, &header, &part, message);
}

int64_t rig_place(const struct reader *rig, struct rig_part part)
{
    cr_assert(rig_send(rig, part, RIG_FINAL, 100));
    return database_integer(rig->database, "SELECT run FROM runs WHERE id = ?1",
                            VALUES(INTEGER(intake_run_of(rig->database, part.id))), -1);
}

int64_t rig_integer(const struct reader *rig, const char *sql)
{
    return database_integer(rig->database, sql, NULL, -1);
}

void rig_write_summaries(const struct reader *rig)
{
    int64_t ticket = 0;
    for (struct finished_run *summary; (summary = finished_run_create_next(rig, &ticket));) {
        for (size_t rows_left = 3; !finished_run_write_slice(summary, rig->database, &rows_left);
             rows_left = 3)
            cr_assert_eq(rows_left, 0);
        finished_run_destroy(summary);
    }
}
