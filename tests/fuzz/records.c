/* A real run's records, changed field by field, through the check, the store, every view and
 * aggctl's printing. Whatever is accepted can be reported and summarised, and counts only once. */
#include "aggregatord/store/runs/silence.h"
#include "proto/function.h"
#include "proto/instant.h"
#include "tests/fuzz/support/answers.h"
#include "tests/fuzz/support/edit.h"
#include "tests/fuzz/support/samples.h"

#include <string.h>
#include <zstd.h>

#define WHOLE_REPORT "/v1/query?view=all,page"

struct record {
    struct frame_header header;
    Wire__Record *message;
    bool dropped;
};

struct script {
    struct record records[SAMPLES_MOST];
    size_t count;
};

/* The samples are of runs too short to have any. */
static void add_slices(Wire__Record *record)
{
    static uint8_t packed[64];
    Wire__Slices slices = WIRE__SLICES__INIT;
    slices.length_us = 20000;
    slices.n_rank = 1;
    slices.rank = record->timeline->rank;
    slices.n_busiest_ms = 3;
    slices.busiest_ms = (uint32_t[]){20, 5, 10};
    record->slices = wire__slices__unpack(NULL, wire__slices__pack(&slices, packed), packed);
}

static void *zeroed_table(const ProtobufCMessageDescriptor *type, size_t rows)
{
    char *table = malloc(type->sizeof_message);
    REQUIRE(table, "out of memory");
    protobuf_c_message_init(type, table);
    for (const ProtobufCFieldDescriptor *field = type->fields;
         field < type->fields + type->n_fields; field++) {
        *(void **)(table + field->offset) = calloc(rows + 1, sizeof(uint64_t));
        *(size_t *)(table + field->quantifier_offset) = rows;
    }
    return table;
}

/* For a sample that has none. One rank after another computes, and the rest need their neighbours
 * or a collective in every way there is. */
static void add_instants(Wire__Detail *detail, const Wire__Totals *totals)
{
    enum { EACH = 2 * COLLECTIVE_NEED_LIMIT };
    static const uint32_t needs[] = {PEER_LANES, PEER_TARGET | PEER_LOCKED, PEER_NEIGHBOUR};
    const size_t rows = EACH * totals->n_rank;
    const uint32_t world_size = detail->launch->world_size;
    detail->instant_ranks = zeroed_table(&wire__instant_ranks__descriptor, totals->n_rank);
    Wire__Instants *table = detail->instants = zeroed_table(&wire__instants__descriptor, rows);
    Wire__InstantPeers *peers = zeroed_table(&wire__instant_peers__descriptor, rows);
    Wire__InstantGroups *groups = zeroed_table(&wire__instant_groups__descriptor, rows);
    detail->instant_peers = peers;
    detail->instant_groups = groups;
    for (uint32_t row = 0; row < rows; row++) {
        const uint32_t instant = row % EACH, rank = totals->rank[row / EACH];
        const bool in_mpi = instant % (world_size + 1) != rank;
        table->member[row] = row / EACH;
        table->id_step[row] = row > 0 && instant == 0 ? 1 - EACH : 1;
        table->flags[row] = in_mpi ? INSTANT_IN_MPI : 0;
        table->function[row] = in_mpi ? FUNCTION_Waitall : 0;
        groups->is_open[row] = table->peers[row] = table->groups[row] = table->after[row] = 1;
        peers->rank[row] = (rank ^ 1) % world_size;
        peers->sent[row] = peers->received[row] = groups->collectives[row] = in_mpi;
        peers->flags[row] = needs[instant % COUNT_OF(needs)];
        groups->members[row] = world_size - instant % 2;
        groups->need[row] = instant / 2;
    }
}

static void add_record(struct script *script, const struct frame *frame)
{
    static uint8_t packed[1 << 20];
    const size_t size = ZSTD_decompress(packed, sizeof packed, frame->bytes + FRAME_HEADER_BYTES,
                                        frame->size - FRAME_HEADER_BYTES);
    Wire__Record *message = ZSTD_isError(size) ? NULL : wire__record__unpack(NULL, size, packed);
    REQUIRE(message, "a sample cannot be read");
    if (message->timeline)
        add_slices(message);
    if (message->detail && !message->detail->instant_ranks)
        add_instants(message->detail, message->totals);
    script->records[script->count++] = (struct record){frame->header, message, false};
}

static void revive(struct record *record)
{
    record->header.final = false;
    const Wire__Totals *totals = record->message->totals;
    for (size_t i = 0; totals && i < totals->n_state; i++)
        totals->state[i] = WIRE__RANK_STATE__RANK_RUNNING;
}

/* Counts from the last record, since that one decides most. */
static void change(struct script *script, struct input *input)
{
    enum { DROP = 10, REVIVE, RENUMBER, MOVE, MAKE_TICK, CHANGES = 32 };
    struct record *record = &script->records[script->count - 1 - input_below(input, script->count)];
    const size_t choice = input_below(input, CHANGES);
    REQUIRE(record->message, "the choice is out of range");
    if (choice == DROP) {
        record->dropped = true;
    } else if (choice == REVIVE) {
        revive(record);
    } else if (choice == RENUMBER) {
        record->header.sequence = input_number(input, record->header.sequence);
    } else if (choice == MOVE) {
        record->header.part = input_number(input, record->header.part);
    } else if (choice == MAKE_TICK && record->message->detail) {
        wire__detail__free_unpacked(record->message->detail, NULL);
        record->message->detail = NULL;
        record->header.kind = FRAME_TOTALS;
        record->header.final = false;
    } else {
        edit_message(&record->message->base, input);
    }
}

static void play(const struct script *script, const struct api_context *source)
{
    for (const struct record *at = script->records; at < script->records + script->count; at++) {
        struct frame frame;
        struct error err;
        REQUIRE(codec_encode(source->reader.codec, &at->header, &at->message->base, &frame, &err) ==
                    0,
                "%s", err.text);
        if (!at->dropped)
            answers_feed(source, &frame);
    }
}

static void check_filters(const struct api_context *source, json_t *whole, size_t choice)
{
    static const char *const targets[] = {WHOLE_REPORT "&ranks=0",    WHOLE_REPORT "&ranks=1-3",
                                          WHOLE_REPORT "&node=node2", WHOLE_REPORT "&program=air",
                                          WHOLE_REPORT "&region=5",   WHOLE_REPORT "&run=1"};
    json_t *filtered = answers_ask(source, METHOD_GET, targets[choice % COUNT_OF(targets)]);
    if (filtered)
        answers_render(filtered, whole);
    answers_render(whole, filtered ? filtered : whole);
    json_decref(filtered);
}

static void check(const struct script *script, bool falls_silent, size_t filter)
{
    const struct api_context source = answers_open();
    struct error err;
    play(script, &source);
    if (falls_silent)
        silence_sweep(source.reader.database, silence_now_unix_s() + 3600);
    REQUIRE(database_commit(source.reader.database, &err) == 0, "%s", err.text);
    json_t *before = answers_ask(&source, METHOD_GET, WHOLE_REPORT);
    if (before)
        check_filters(&source, before, filter);

    database_begin_writing(source.reader.database);
    if (!falls_silent)
        play(script, &source);
    answers_settle(&source);
    json_t *after = answers_ask(&source, METHOD_GET, WHOLE_REPORT);
    REQUIRE(!before == !after, "a repeat has changed whether there is a run");
    REQUIRE(!before ||
                json_equal(json_object_get(before, "summary"), json_object_get(after, "summary")),
            "a repeat, or writing the summary, has changed the figures");
    json_decref(answers_ask(&source, METHOD_GET, "/v1/jobs?sort=balance"));
    json_decref(answers_ask(&source, METHOD_GET, "/v1/losses?by=user"));
    json_decref(answers_ask(&source, METHOD_GET, "/v1/project?balanced=1&speedup=2"));
    json_decref(answers_ask(&source, METHOD_GET, "/v1/project?ignore_mpi=1&ranks=0"));
    json_decref(answers_ask(&source, METHOD_GET, "/v1/export"));
    json_decref(before);
    json_decref(after);
    answers_close(&source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    const struct samples *samples = samples_get();
    const size_t job = input_below(&input, samples->jobs), options = input_below(&input, 256);
    struct script script = {.count = 0};
    for (size_t i = 0; i < samples->count; i++)
        if (samples->records[i].job == job)
            add_record(&script, &samples->records[i].frame);
    while (input.size > 0)
        change(&script, &input);
    check(&script, options % 2, options / 2);
    for (size_t i = 0; i < script.count; i++)
        wire__record__free_unpacked(script.records[i].message, NULL);
    return 0;
}
