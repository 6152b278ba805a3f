/* instants.c - each rank keeps as many as it may, and the counts of all ranks agree. A step is
 * work, a halo with 26 neighbours, and a collective of the world. */
#include "tests/bench/load/instants.h"

#include "common/saturating.h"
#include "proto/function.h"
#include "proto/segment.h"
#include "tests/bench/load/noise.h"

enum { NEIGHBOURS = 26, FEWEST_INSTANTS = 8, HALO_BYTES = 2048 };
enum { STEP_UNITS = 16384, STEP_NS = STEP_UNITS * INSTANT_UNIT_NS };

struct schedule {
    uint64_t ids[INSTANTS_MOST];
    uint64_t origin_ns;
    uint32_t count;
    uint32_t threshold;
    uint32_t peers; /* that a row lists */
};

static bool list_instants(struct schedule *schedule, uint64_t age_ns, uint32_t most)
{
    schedule->count = 0;
    for (uint64_t ns = schedule->origin_ns;; ns++) {
        const uint64_t id = instant_next(ns, schedule->threshold);
        if ((ns = instant_time_ns(id)) >= schedule->origin_ns + age_ns)
            return true;
        if (schedule->count == most)
            return false;
        schedule->ids[schedule->count++] = id;
    }
}

static void plan(struct schedule *schedule, const struct subject *subject, uint64_t age_ns)
{
    const struct instant_room room = instant_room_of(subject->world_size);
    schedule->peers = (uint32_t)min_u64(min_u64(NEIGHBOURS, subject->world_size - 1),
                                        room.entries / FEWEST_INSTANTS - 1);
    const uint32_t most = (uint32_t)min_u64(room.instants, room.entries / (schedule->peers + 1));
    schedule->origin_ns = noise_of(subject->job, 0) / 4;
    schedule->threshold = 0;
    for (uint64_t cells = age_ns >> INSTANT_CELL_BITS; cells / 2 > most; cells /= 2)
        schedule->threshold += INSTANT_STEPS;
    while (!list_instants(schedule, age_ns, most))
        schedule->threshold++;
}

/* On both sides alike, so that a neighbour has the rank as its own. */
static uint32_t neighbour_of(uint32_t rank, uint32_t index, uint32_t world_size)
{
    const uint32_t key = index / 2;
    const uint32_t away = 1 + (world_size > NEIGHBOURS * NEIGHBOURS ? key * key : key);
    return (index % 2 ? rank + world_size - away : rank + away) % world_size;
}

static void list_peers(union segment_instant_entry *entries, uint32_t count, uint32_t rank,
                       uint32_t world_size, uint8_t turn, bool are_needed)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t out = i % INSTANT_LANES, in = out ^ 1;
        const uint32_t flags =
            1U << in | 1U << (PEER_SEND_LANES_SHIFT + out) | PEER_OPEN | 1U << PEER_BACKLOG_SHIFT;
        entries[i].peer =
            (struct segment_instant_peer){(uint64_t)turn << 8 * out, (uint64_t)turn << 8 * in,
                                          neighbour_of(rank, i, world_size), are_needed * flags};
    }
}

static void add_row(struct segment_instants *own, const struct schedule *schedule,
                    const struct subject *subject, uint32_t rank, double mpi_share)
{
    const uint64_t id = schedule->ids[own->head.rows_used], seed = noise_of(id, rank);
    const uint64_t age_ns = instant_time_ns(id) - schedule->origin_ns;
    const bool in_mpi = noise_share(seed, 0) < mpi_share;
    const bool in_halo = in_mpi && noise_of(seed, 1) % 2, in_collective = in_mpi && !in_halo;
    const uint32_t steps = (uint32_t)(age_ns / STEP_NS);
    const uint32_t function = in_halo ? FUNCTION_Waitall : FUNCTION_Allreduce;
    const union segment_site site = {.function = (uint16_t)function,
                                     .offset = (uint32_t)(noise_of(0, 2 + in_collective) >> 40)};
    const uint32_t after = 1 + (uint32_t)(noise_of(seed, 2) % STEP_UNITS) + in_mpi * STEP_UNITS;
    own->rows[own->head.rows_used++] = (struct segment_instant){
        .id = id,
        .at_ticks = age_ns,
        .site_word = in_mpi ? site.word : 0,
        .before = in_mpi * (1 + (uint32_t)(noise_of(seed, 3) % STEP_UNITS)),
        .after = after,
        .to_collective = after + (uint32_t)(noise_of(seed, 4) % STEP_UNITS),
        .bytes = in_halo ? 2 * NEIGHBOURS * HALO_BYTES : in_collective * 16,
        .messages = in_halo ? 2 * NEIGHBOURS : in_collective,
        .communicator = in_mpi,
        .peers = (uint8_t)schedule->peers,
        .groups = 1,
        .flags = in_mpi ? INSTANT_IN_MPI : 0};
    union segment_instant_entry *entries = &own->entries[own->head.entries_used];
    list_peers(entries, schedule->peers, rank, subject->world_size, (uint8_t)(steps + in_mpi),
               in_halo);
    entries[schedule->peers].group =
        (struct segment_instant_group){(uint32_t)noise_of(1, 0),
                                       subject->world_size,
                                       steps + in_collective,
                                       in_collective ? COLLECTIVE_NEEDS_ALL : COLLECTIVE_UNNEEDED,
                                       0,
                                       in_collective};
    own->head.entries_used += schedule->peers + 1;
}

void instants_fill(struct instant_tables *tables, const struct subject *subject,
                   const Wire__Totals *totals, uint64_t age_ns)
{
    struct schedule schedule;
    struct segment_instants own;
    plan(&schedule, subject, age_ns);
    for (uint32_t member = 0; member < totals->n_rank; member++) {
        own.head = (struct segment_instants_head){.threshold = schedule.threshold};
        while (own.head.rows_used < schedule.count)
            add_row(&own, &schedule, subject, totals->rank[member],
                    (double)totals->mpi_ns[member] / (double)age_ns);
        instant_tables_add(tables, &own);
    }
}
