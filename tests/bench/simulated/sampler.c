/* sampler.c - the schedule, the run's clock and the table's writer are the hook's own. What a row
 * says follows client/hook/waits/instants.c and needs.c. */
#include "tests/bench/simulated/sampler.h"

#include "client/hook/base/timebase.h"
#include "client/hook/segment/instant_rows.h"
#include "client/hook/waits/run_clock.h"
#include "proto/function.h"
#include "proto/segment.h"
#include "tests/bench/load/noise.h"

enum { FEWEST_INSTANTS = 8 };

struct sampler {
    const struct history *history;
    const struct program *program;
    const struct node_clock *node;
    uint32_t rank;
    struct instant_rows rows;
    struct run_clock clock;
    union segment_instant_entry entries[MOST_PEERS + CALLS];
};

static uint32_t span_between(uint64_t from_ns, uint64_t until_ns)
{
    return (uint32_t)min_u64(saturating_between(from_ns, until_ns) / INSTANT_UNIT_NS + 1,
                             UINT32_MAX);
}

static uint32_t flags_of_need(const struct program *program, enum call call, uint32_t lane,
                              bool sends, bool receives)
{
    uint32_t flags = PEER_OPEN;
    if (receives)
        flags |= 1U << (PEER_RECEIVE_LANES_SHIFT + lane) | 1U << PEER_BACKLOG_SHIFT;
    if (receives && program_has_handshake(program, HALO))
        flags |= PEER_LARGE_RECEIVE | PEER_UNFINISHED;
    if (sends)
        flags |= 1U << (PEER_SEND_LANES_SHIFT + lane);
    if (sends && program_has_handshake(program, call))
        flags |= PEER_LARGE_SEND | PEER_UNFINISHED;
    return flags;
}

/* The rank has begun `begun` phases' calls, and needs those of `needed`. */
static uint32_t list_peers(struct sampler *sampler, uint64_t begun, enum call needed)
{
    const struct program *program = sampler->program;
    uint32_t count = 0;
    for (enum call call = HALO; !call_is_collective(call); call++) {
        struct peers spare;
        const struct peers *peers = program_peers(program, sampler->rank, call, &spare);
        const uint64_t messages = program_calls_before(program, begun, call);
        const uint32_t function = program_function(program, sampler->rank, call);
        const bool sends = function != FUNCTION_Recv, receives = function != FUNCTION_Ssend;
        for (uint32_t i = 0; messages && i < peers->count; i++) {
            const uint32_t lane = (sampler->rank + peers->ranks[i]) % INSTANT_LANES;
            const uint64_t turn = messages % 256 << 8 * lane;
            sampler->entries[count++].peer = (struct segment_instant_peer){
                sends * turn, receives * turn, peers->ranks[i],
                call == needed ? flags_of_need(program, call, lane, sends, receives) : 0};
        }
    }
    return count;
}

static uint32_t list_groups(const struct sampler *sampler, union segment_instant_entry *entries,
                            uint64_t begun, enum call needed)
{
    uint32_t count = 0;
    for (enum call call = ROW; call < CALLS; call++) {
        const struct members members = program_members(sampler->program, sampler->rank, call);
        const uint64_t collectives = program_calls_before(sampler->program, begun, call);
        if (collectives)
            entries[count++].group = (struct segment_instant_group){
                (uint32_t)noise_of(call, members.first),
                members.count,
                (uint32_t)collectives,
                call == needed ? COLLECTIVE_NEEDS_ALL : COLLECTIVE_UNNEEDED,
                0,
                call == needed};
    }
    return count;
}

static uint32_t span_to_collective(const struct sampler *sampler, uint64_t phase, uint64_t ns)
{
    const struct program *program = sampler->program;
    if (!program->phases[program->phase_count].before[WORLD])
        return 0;
    while (!call_is_collective(program_call(program, phase)))
        phase++;
    return phase < sampler->history->phases
               ? span_between(ns, history_call(sampler->history, phase, sampler->rank).start_ns)
               : 0;
}

static void describe_call(const struct sampler *sampler, struct segment_instant *row,
                          enum call call)
{
    const struct program *program = sampler->program;
    const uint32_t messages = call == HALO ? 2 * program->neighbours[sampler->rank].count : 1;
    const union segment_site site = {.offset = 4096 + 64 * call,
                                     .function =
                                         (uint16_t)program_function(program, sampler->rank, call)};
    row->site_word = site.word;
    row->messages = (uint16_t)messages;
    row->bytes = (uint32_t)min_u64(messages * program_bytes(program, call), UINT32_MAX);
    row->flags = INSTANT_IN_MPI;
}

static void add_row(struct sampler *sampler, uint64_t id, uint64_t ticks)
{
    const struct history *history = sampler->history;
    const uint64_t ns = sampler->node->origin_ns + (uint64_t)((double)ticks / sampler->node->rate);
    uint64_t phase = history_phase_at(history, sampler->rank, ns);
    struct span call = history_call(history, phase, sampler->rank);
    while (call.start_ns == call.end_ns && phase + 1 < history->phases)
        call = history_call(history, ++phase, sampler->rank);
    const bool is_in_mpi = call.start_ns <= ns;
    const enum call needed = is_in_mpi ? program_call(sampler->program, phase) : CALLS;
    struct segment_instant row = {
        .id = id,
        .at_ticks = ticks,
        .before = is_in_mpi ? span_between(call.start_ns, ns) : 0,
        .after = span_between(ns, is_in_mpi ? call.end_ns : call.start_ns),
        .to_collective = span_to_collective(sampler, phase + is_in_mpi, ns)};
    if (is_in_mpi)
        describe_call(sampler, &row, needed);
    const uint32_t most_peers = sampler->rows.room.entries / FEWEST_INSTANTS -
                                list_groups(sampler, sampler->entries, phase + is_in_mpi, needed);
    const uint32_t peers = list_peers(sampler, phase + is_in_mpi, needed);
    const uint32_t listed = (uint32_t)min_u64(peers, most_peers);
    const uint32_t groups =
        list_groups(sampler, &sampler->entries[listed], phase + is_in_mpi, needed);
    row.flags |= needed == HALO && listed < peers ? INSTANT_PARTIAL : 0;
    if (!instant_rows_add(&sampler->rows, row) ||
        !instant_rows_close(&sampler->rows, sampler->entries, (uint8_t)listed, (uint8_t)groups))
        sampler->rows.table->head.has_stopped = true;
}

static void sample_stretch(struct sampler *sampler, uint64_t name, uint64_t from_ns,
                           uint64_t until_ns)
{
    const uint64_t from = node_clock_read(sampler->node, from_ns);
    const uint64_t until = node_clock_read(sampler->node, until_ns);
    run_clock_anchor(&sampler->clock, name, from);
    for (uint64_t ns = run_clock_ns(&sampler->clock, from);; ns++) {
        const uint64_t id = instant_next(ns, sampler->rows.table->head.threshold);
        ns = instant_time_ns(id);
        const uint64_t ticks = run_clock_ticks(&sampler->clock, ns);
        if (ticks >= until)
            return;
        add_row(sampler, id, ticks);
    }
}

/* The table would come to this threshold in any case. Starting there saves most of the time. */
static uint32_t sure_threshold(const struct history *history, struct instant_room room)
{
    uint32_t threshold = 0;
    for (uint64_t cells = history_call(history, history->phases - 1, 0).end_ns >> INSTANT_CELL_BITS;
         cells > 3 * (uint64_t)room.instants; cells /= 2)
        threshold += INSTANT_STEPS;
    return threshold;
}

void sampler_fill(struct segment_instants *table, const struct history *history, uint32_t rank,
                  const struct node_clock *clock)
{
    const struct program *program = history->program;
    const struct instant_room room = instant_room_of(program->ranks);
    struct sampler sampler = {history, program, clock, rank, .rows = {table, room, .backed = room}};
    timebase.ticks_per_ms = NS_PER_MS;
    table->head = (struct segment_instants_head){.threshold = sure_threshold(history, room)};
    const uint64_t per_cycle = program->phases[program->phase_count].before[WORLD];
    const uint64_t seed = noise_of(program->settings.seed, 0);
    uint64_t name = seed, from_ns = history_init_ns(history, rank);
    /* No anchor lies closer to the last than a 128th of its number. */
    for (uint32_t number = 1; number <= per_cycle * program->settings.cycles;
         number += 1U << (31 - __builtin_clz(number / 128 | 1))) {
        if (!run_clock_is_anchor(number))
            continue;
        const uint64_t phase = (number - 1) / per_cycle * program->phase_count +
                               ((number - 1) % per_cycle + 1) * program->phase_count / per_cycle -
                               1;
        const uint64_t until_ns = history_call(history, phase, rank).end_ns;
        sample_stretch(&sampler, name, from_ns, until_ns);
        name = hash_mix_word(seed, number);
        from_ns = until_ns;
    }
    sample_stretch(&sampler, name, from_ns,
                   history_call(history, history->phases - 1, rank).end_ns);
}
