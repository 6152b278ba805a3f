#include "tests/bench/simulated/records.h"

#include "agentd/base/wire_table.h"
#include "common/clock.h"
#include "common/saturating.h"
#include "common/units.h"
#include "proto/function.h"
#include "tests/bench/load/instant_tables.h"
#include "tests/bench/load/noise.h"
#include "tests/bench/simulated/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct writer {
    const struct history *history;
    struct codec *codec;
    uint64_t start_unix_ns;
    struct instant_tables instants;
    struct segment_instants own;
    /* Of the part at hand. */
    struct wire_pool pool;
    Wire__Record record;
    size_t function_rows, peer_rows;
    char node[24];
};

static void add_to_function(struct writer *writer, uint32_t member, uint32_t function,
                            uint64_t calls, uint64_t time_ns, uint64_t bytes)
{
    Wire__Functions *table = writer->record.detail->functions;
    Wire__Totals *totals = writer->record.totals;
    size_t row = writer->function_rows;
    if (row > 0 && table->member[row - 1] == member && table->function[row - 1] == function)
        row--;
    writer->function_rows = row + 1;
    const bool sends = function != FUNCTION_Recv && function != FUNCTION_Irecv;
    const bool receives = !sends || function == FUNCTION_Allreduce;
    table->member[row] = member;
    table->function[row] = function;
    table->calls[row] += calls;
    table->time_ns[row] += time_ns;
    table->sent_bytes[row] += sends * calls * bytes;
    table->received_bytes[row] += receives * calls * bytes;
    totals->calls[member] += calls;
    totals->mpi_ns[member] += time_ns;
    totals->sent_bytes[member] += sends * calls * bytes;
    totals->received_bytes[member] += receives * calls * bytes;
}

static void add_peers(struct writer *writer, uint32_t member, const struct peers *peers,
                      uint64_t messages, uint64_t bytes)
{
    Wire__Peers *table = writer->record.detail->peers;
    for (uint32_t i = 0; i < peers->count; i++) {
        const size_t row = writer->peer_rows++;
        table->member[row] = member;
        table->peer[row] = (int32_t)peers->ranks[i];
        table->messages[row] = messages;
        table->bytes[row] = messages * bytes;
    }
}

static void add_calls(struct writer *writer, uint32_t member, uint32_t rank, enum call call,
                      uint64_t time_ns)
{
    const struct program *program = writer->history->program;
    const uint64_t calls = program_calls_before(program, writer->history->phases, call);
    const uint64_t bytes = program_bytes(program, call);
    const uint32_t function = program_function(program, rank, call);
    add_to_function(writer, member, function, calls, time_ns, call == HALO ? 0 : bytes);
    if (call_is_collective(call) || function == FUNCTION_Recv)
        return;
    struct peers spare;
    const struct peers *peers = program_peers(program, rank, call, &spare);
    add_peers(writer, member, peers, calls, bytes);
    if (call == HALO) {
        add_to_function(writer, member, FUNCTION_Isend, calls * peers->count, 0, bytes);
        add_to_function(writer, member, FUNCTION_Irecv, calls * peers->count, 0, bytes);
    }
}

static void add_rank(struct writer *writer, uint32_t member, uint32_t rank,
                     const struct node_clock *clock)
{
    const struct history *history = writer->history;
    Wire__Totals *totals = writer->record.totals;
    uint64_t time_ns[CALLS] = {0};
    for (uint32_t phase = 0; phase < history->simulated_phases; phase++) {
        const struct span call = history_call(history, phase, rank);
        time_ns[program_call(history->program, phase)] +=
            history_repeats(history, phase) * (call.end_ns - call.start_ns);
    }
    for (enum call call = HALO; call < CALLS; call++)
        if (time_ns[call])
            add_calls(writer, member, rank, call, (uint64_t)((double)time_ns[call] * clock->rate));
    const uint64_t end_ns =
        node_clock_read(clock, history_call(history, history->phases - 1, rank).end_ns);
    totals->rank[member] = rank;
    totals->state[member] = WIRE__RANK_STATE__RANK_FINISHED;
    totals->awaited_rank[member] = -1;
    totals->cpu_ns[member] = totals->window_ns[member] = totals->since_init_ns[member] =
        end_ns - node_clock_read(clock, history_init_ns(history, rank));
    writer->record.age_ns = max_u64(writer->record.age_ns, end_ns);
    writer->record.detail->members->instance[member] = noise_of(0, rank);
    sampler_fill(&writer->own, history, rank, clock);
    instant_tables_add(&writer->instants, &writer->own);
}

static bool begin_record(struct writer *writer, size_t ranks)
{
    struct wire_pool *pool = &writer->pool;
    Wire__Record *record = &writer->record;
    wire_pool_clear(pool);
    wire__record__init(record);
    writer->function_rows = writer->peer_rows = 0;
    record->totals = wire_pool_table(pool, &wire__totals__descriptor, ranks);
    record->ports = wire_pool_table(pool, &wire__ports__descriptor, 0);
    Wire__Detail *detail = record->detail = wire_pool_message(pool, &wire__detail__descriptor);
    if (!detail)
        return false;
    detail->launch = wire_pool_message(pool, &wire__launch__descriptor);
    detail->programs = wire_pool_table(pool, &wire__programs__descriptor, 1);
    detail->members = wire_pool_table(pool, &wire__members__descriptor, ranks);
    detail->functions = wire_pool_table(pool, &wire__functions__descriptor, ranks * CALLS);
    detail->peers = wire_pool_table(pool, &wire__peers__descriptor, ranks * MOST_PEERS);
    return !pool->lacks_memory;
}

/* The wall clocks of the first node and the last are the furthest apart. */
static void describe_launch(struct writer *writer, uint32_t node, const struct node_clock *clock)
{
    const struct program *program = writer->history->program;
    const uint64_t last_node = max_u64(program_node(program, program->ranks - 1), 1);
    Wire__Detail *detail = writer->record.detail;
    snprintf(writer->node, sizeof writer->node, "node%05" PRIu32, node);
    detail->programs->name[0] = "";
    detail->programs->executable[0] = "/opt/apps/simulated";
    detail->launch->user = "user";
    detail->launch->job = detail->launch->raw_job = "1";
    detail->launch->launch = 1;
    detail->launch->world_size = program->ranks;
    detail->launch->node = writer->node;
    detail->launch->start_unix_ns = writer->start_unix_ns + clock->origin_ns +
                                    program->settings.clock_spread_ns * node / last_node;
}

static int save(struct writer *writer, uint32_t node, struct error *err)
{
    const struct frame_header header = {
        .kind = FRAME_DETAIL, .final = true, .part = noise_of(1, node), .sequence = 1};
    struct frame frame;
    if (codec_encode(writer->codec, &header, &writer->record.base, &frame, err) != 0)
        return -1;
    char path[64];
    snprintf(path, sizeof path, "%s" FRAME_FILE_SUFFIX, writer->node);
    FILE *file = fopen(path, "wxe");
    if (!file)
        return error_set(err, "cannot create %s: %s", path, strerror(errno));
    const bool is_written = fwrite(frame.bytes, frame.size, 1, file) == 1;
    return fclose(file) == 0 && is_written
               ? 0
               : error_set(err, "cannot write %s: %s", path, strerror(errno));
}

static int write_part(struct writer *writer, uint32_t first, struct error *err)
{
    const struct program *program = writer->history->program;
    const struct settings *settings = &program->settings;
    const uint32_t ranks = (uint32_t)min_u64(settings->node_ranks, program->ranks - first);
    const uint32_t node = program_node(program, first);
    struct node_clock clock = {
        UINT64_MAX, noise_factor(~settings->seed, node, (double)settings->drift_ppb / 1e9)};
    for (uint32_t rank = first; rank < first + ranks; rank++)
        clock.origin_ns = min_u64(clock.origin_ns, history_init_ns(writer->history, rank));
    if (!begin_record(writer, ranks))
        return error_set(err, "out of memory");
    describe_launch(writer, node, &clock);
    for (uint32_t member = 0; member < ranks; member++)
        add_rank(writer, member, first + member, &clock);
    Wire__Detail *detail = writer->record.detail;
    wire_table_set_rows(&detail->functions->base, writer->function_rows);
    wire_table_set_rows(&detail->peers->base, writer->peer_rows);
    instant_tables_finish(&writer->instants, detail);
    return save(writer, node, err);
}

int records_write(const struct history *history, struct error *err)
{
    const struct program *program = history->program;
    const uint32_t node_ranks = (uint32_t)program->settings.node_ranks;
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return error_set(err, "out of memory");
    writer->history = history;
    writer->start_unix_ns =
        clock_ns(CLOCK_REALTIME) - history_call(history, history->phases - 1, 0).end_ns - NS_PER_S;
    int result = (writer->codec = codec_create(err)) ? 0 : -1;
    if (result == 0 && !instant_tables_allocate(&writer->instants, node_ranks))
        result = error_set(err, "out of memory");
    for (uint32_t first = 0; result == 0 && first < program->ranks; first += node_ranks)
        result = write_part(writer, first, err);
    wire_pool_clear(&writer->pool);
    instant_tables_free(&writer->instants);
    codec_destroy(writer->codec);
    free(writer);
    return result;
}
