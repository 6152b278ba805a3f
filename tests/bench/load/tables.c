/* tables.c - every count and time differs from rank to rank and from record to record, down to its
 * last digits. Real ranks often agree in their counts, so real records compress better. */
#include "tests/bench/load/tables.h"

#include "agentd/base/schedule.h"
#include "agentd/base/wire_table.h"
#include "common/units.h"
#include "proto/function.h"
#include "tests/bench/load/counters.h"
#include "tests/bench/load/instants.h"
#include "tests/bench/load/noise.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FUNCTIONS = 20, PEERS = 30, SIZES = 24, COMMUNICATORS = 4, USERS = 200 };
enum { PADDING_FIELD = 1000, MOST_PADDING_BYTES = 1 << 20, PADDING_PREFIX_BYTES = 3 };
enum { MOST_TABLES = 24, JOBS_A_HYBRID = 3 };

#define CALLS_PER_NS 2e-5
#define BYTES_PER_NS 0.05

static const uint32_t function_ids[FUNCTIONS] = {
    FUNCTION_Isend,   FUNCTION_Irecv,     FUNCTION_Waitall,   FUNCTION_Allreduce, FUNCTION_Wait,
    FUNCTION_Send,    FUNCTION_Recv,      FUNCTION_Sendrecv,  FUNCTION_Bcast,     FUNCTION_Test,
    FUNCTION_Barrier, FUNCTION_Allgather, FUNCTION_Alltoall,  FUNCTION_Reduce,    FUNCTION_Iprobe,
    FUNCTION_Gather,  FUNCTION_Scatter,   FUNCTION_Alltoallv, FUNCTION_Waitany,   FUNCTION_Scan};

struct tables {
    Wire__Record record;
    Wire__Totals totals;
    Wire__Openmp openmp;
    Wire__Ports ports;
    Wire__Detail detail;
    Wire__Launch launch;
    Wire__Programs programs;
    Wire__Members members;
    Wire__Counters counters;
    Wire__Functions functions;
    Wire__Peers peers;
    Wire__Modules modules;
    Wire__Sites sites;
    Wire__Sizes sizes;
    Wire__Communicators communicators;
    Wire__Breakdowns breakdowns;
    Wire__Breakdown by_site, by_size, by_communicator;
    struct instant_tables instants;
    Wire__Timeline timeline;
    Wire__Slices slices;
    uint32_t slices_rank, busiest_ms[LIMIT_SLICES];
    ProtobufCMessage *allocated[MOST_TABLES];
    size_t allocated_count;
    char job[24], user[24];
    uint64_t padding_pct;
    ProtobufCMessageUnknownField padding;
    uint8_t padding_bytes[PADDING_PREFIX_BYTES + MOST_PADDING_BYTES];
};

struct progress {
    uint64_t mpi_ns;
    uint64_t calls;
    uint64_t sent_bytes;
};

/* A rank keeps its own rates, and wanders from them by less than the time between two points. */
static struct progress progress_of(const struct subject *subject, uint32_t member, uint64_t age_ns)
{
    const uint64_t seed = noise_of(subject->job, subject->first_rank + member);
    const double at_ns = (double)age_ns * noise_factor(seed, age_ns, 1e-3);
    const bool is_slow = subject->slow_rank && subject->slow_rank == subject->first_rank + member;
    const double mpi_share = is_slow ? 0.01 : 0.1 + 0.4 * noise_share(subject->job, UINT32_MAX);
    return (struct progress){(uint64_t)(at_ns * mpi_share * noise_factor(seed, 0, 0.3)),
                             (uint64_t)(at_ns * CALLS_PER_NS * noise_factor(seed, 1, 0.2)),
                             (uint64_t)(at_ns * BYTES_PER_NS * noise_factor(seed, 2, 0.2))};
}

struct counted tables_counted(const struct subject *subject, uint64_t age_ns)
{
    struct counted sum = {0};
    for (uint32_t member = 0; member < subject->ranks; member++) {
        const struct progress progress = progress_of(subject, member, age_ns);
        sum.calls += progress.calls;
        sum.sent_bytes += progress.sent_bytes;
    }
    return sum;
}

static void set_rows(ProtobufCMessage *table, size_t rows)
{
    const ProtobufCMessageDescriptor *type = table->descriptor;
    for (uint32_t f = 0; f < type->n_fields; f++)
        *(size_t *)((char *)table + type->fields[f].quantifier_offset) = rows;
}

static bool allocate_all(struct tables *tables)
{
    const struct {
        void *table;
        const ProtobufCMessageDescriptor *type;
        uint32_t rows;
    } all[] = {
        {&tables->totals, &wire__totals__descriptor, NODE_RANKS},
        {&tables->openmp, &wire__openmp__descriptor, NODE_RANKS},
        {&tables->ports, &wire__ports__descriptor, 2},
        {&tables->programs, &wire__programs__descriptor, 1},
        {&tables->members, &wire__members__descriptor, NODE_RANKS},
        {&tables->counters, &wire__counters__descriptor, NODE_RANKS},
        {&tables->functions, &wire__functions__descriptor, NODE_RANKS * FUNCTIONS},
        {&tables->peers, &wire__peers__descriptor, NODE_RANKS * PEERS},
        {&tables->modules, &wire__modules__descriptor, 1},
        {&tables->sites, &wire__sites__descriptor, SITES},
        {&tables->sizes, &wire__sizes__descriptor, SIZES},
        {&tables->communicators, &wire__communicators__descriptor, COMMUNICATORS},
        {&tables->by_site, &wire__breakdown__descriptor, NODE_RANKS * SITES},
        {&tables->by_size, &wire__breakdown__descriptor, NODE_RANKS * SIZES},
        {&tables->by_communicator, &wire__breakdown__descriptor, NODE_RANKS * COMMUNICATORS},
        {&tables->timeline, &wire__timeline__descriptor, NODE_RANKS * MOST_RECORD_POINTS},
    };
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        protobuf_c_message_init(all[i].type, all[i].table);
        if (wire_table_allocate(all[i].table, all[i].rows) != 0)
            return false;
        tables->allocated[tables->allocated_count++] = all[i].table;
    }
    return instant_tables_allocate(&tables->instants, NODE_RANKS);
}

/* The same in every part. */
static void fill_keys(struct tables *tables)
{
    tables->ports.name[0] = "mlx5_0:1";
    tables->ports.kind[0] = WIRE__PORT_KIND__PORT_INFINIBAND;
    tables->ports.name[1] = "eno1";
    tables->ports.kind[1] = WIRE__PORT_KIND__PORT_ETHERNET;
    tables->programs.name[0] = "";
    tables->programs.executable[0] = tables->modules.path[0] = "/opt/apps/solver/bin/solver";
    tables->modules.build_id[0] = "5f1c0e7a9b3d48c2a6e0f4b8d2c6a0e4f8b2d6c0";
    for (uint32_t i = 0; i < SITES; i++) {
        tables->sites.function[i] = function_ids[i % FUNCTIONS];
        tables->sites.offset[i] = noise_of(0, i) >> 40;
    }
    for (uint32_t i = 0; i < SIZES; i++) {
        tables->sizes.function[i] = function_ids[i % 4];
        tables->sizes.size_class[i] = 4 + 3 * (i / 4);
    }
    for (uint32_t i = 0; i < COMMUNICATORS; i++) {
        tables->communicators.id[i] = noise_of(1, i);
        tables->communicators.name[i] = i ? "" : "MPI_COMM_WORLD";
    }
    for (size_t i = 0; i < sizeof tables->padding_bytes; i++)
        tables->padding_bytes[i] = (uint8_t)noise_of(2, i);
}

static void join_tables(struct tables *tables)
{
    Wire__Detail *detail = &tables->detail;
    wire__detail__init(detail);
    wire__launch__init(detail->launch = &tables->launch);
    wire__breakdowns__init(detail->breakdowns = &tables->breakdowns);
    detail->programs = &tables->programs;
    detail->members = &tables->members;
    detail->counters = &tables->counters;
    detail->functions = &tables->functions;
    detail->peers = &tables->peers;
    detail->modules = &tables->modules;
    detail->sites = &tables->sites;
    detail->sizes = &tables->sizes;
    detail->communicators = &tables->communicators;
    tables->breakdowns.by_site = &tables->by_site;
    tables->breakdowns.by_size = &tables->by_size;
    tables->breakdowns.by_communicator = &tables->by_communicator;
}

struct tables *tables_create(uint64_t padding_pct, struct error *err)
{
    struct tables *tables = calloc(1, sizeof *tables);
    if (!tables || !allocate_all(tables)) {
        error_describe(err, "out of memory");
        tables_destroy(tables);
        return NULL;
    }
    tables->padding_pct = padding_pct;
    fill_keys(tables);
    join_tables(tables);
    return tables;
}

void tables_destroy(struct tables *tables)
{
    for (size_t i = 0; tables && i < tables->allocated_count; i++)
        wire_table_free(tables->allocated[i]);
    if (tables)
        instant_tables_free(&tables->instants);
    free(tables);
}

static uint64_t scaled(uint64_t amount, double factor)
{
    return (uint64_t)(int64_t)((double)(int64_t)amount * factor);
}

static void fill_totals(Wire__Totals *totals, const struct subject *subject, uint64_t age_ns,
                        bool final)
{
    set_rows(&totals->base, subject->ranks);
    for (uint32_t i = 0; i < subject->ranks; i++) {
        const struct progress progress = progress_of(subject, i, age_ns);
        const uint64_t seed = progress.mpi_ns;
        const bool in_call = !final && noise_share(seed, 0) < 0.3;
        totals->rank[i] = subject->first_rank + i;
        totals->state[i] = final ? WIRE__RANK_STATE__RANK_FINISHED : WIRE__RANK_STATE__RANK_RUNNING;
        totals->since_init_ns[i] = totals->window_ns[i] = age_ns - noise_of(seed, 1) % NS_PER_MS;
        totals->mpi_ns[i] = progress.mpi_ns;
        totals->calls[i] = progress.calls;
        totals->sent_bytes[i] = progress.sent_bytes;
        totals->received_bytes[i] = scaled(progress.sent_bytes, noise_factor(seed, 2, 0.1));
        totals->cpu_ns[i] = scaled(age_ns, 0.98 * noise_factor(seed, 3, 0.01));
        totals->peak_rss_bytes[i] = 1024 * scaled(2000000, noise_factor(seed, 4, 0.1));
        totals->in_call[i] = in_call ? function_ids[noise_of(seed, 5) % 4] : 0;
        totals->in_call_ns[i] = in_call ? noise_of(seed, 6) % NS_PER_MS : 0;
        totals->in_module[i] = in_call ? (uint32_t)noise_of(0, 0) : 0;
        totals->in_offset[i] = in_call ? noise_of(0, noise_of(seed, 8) % SITES) >> 40 : 0;
        totals->in_communicator[i] = in_call ? noise_of(1, 0) : 0;
        totals->awaited[i] = in_call ? WIRE__AWAITED__AWAITED_SOURCE : 0;
        totals->awaited_rank[i] = in_call ? (int32_t)(noise_of(seed, 9) % subject->world_size) : -1;
        totals->overhead_ns[i] = scaled(progress.calls, 25 * noise_factor(seed, 7, 0.1));
    }
}

static uint64_t wire_bytes(const struct subject *subject, size_t port, uint64_t age_ns)
{
    const double rate = port ? 1e-4 : BYTES_PER_NS * subject->ranks / 2;
    return scaled(age_ns, rate * noise_factor(subject->first_rank, age_ns, 1e-3));
}

static void fill_openmp(Wire__Openmp *openmp, const Wire__Totals *totals)
{
    set_rows(&openmp->base, totals->n_rank);
    for (size_t i = 0; i < totals->n_rank; i++) {
        const uint64_t compute_ns = totals->window_ns[i] - totals->mpi_ns[i];
        openmp->threads[i] = 4;
        openmp->serial_ns[i] = scaled(compute_ns, 0.02);
        openmp->parallel_ns[i] = compute_ns - openmp->serial_ns[i];
        openmp->idle_ns[i] = scaled(compute_ns, 0.03);
    }
}

static void fill_ports(Wire__Ports *ports, const struct subject *subject, uint64_t age_ns)
{
    for (size_t i = 0; i < ports->n_name; i++) {
        ports->link_bits_per_s[i] = (i ? 10 : 200) * UINT64_C(1000000000);
        ports->covered_ns[i] = age_ns;
        ports->tx_bytes[i] = wire_bytes(subject, i, age_ns);
        ports->rx_bytes[i] = scaled(ports->tx_bytes[i], 0.97);
        ports->peak_tx_bytes_per_s[i] = wire_bytes(subject, i, 2 * NS_PER_S);
    }
}

/* Row `key` of `keys` has about this share of a rank's total: a few are hot, and most are not. */
static uint64_t portion(uint64_t total, uint32_t key, uint32_t keys)
{
    const double share = (keys + 1.0) / keys / ((key + 1.0) * (key + 2.0));
    return 1 + scaled(total, share * noise_factor(total, key, 0.2));
}

static void fill_functions(Wire__Functions *table, const Wire__Totals *totals)
{
    set_rows(&table->base, totals->n_rank * FUNCTIONS);
    for (uint32_t row = 0; row < table->n_member; row++) {
        const uint32_t member = row / FUNCTIONS, key = row % FUNCTIONS;
        const bool moves_bytes = function_class(function_ids[key]) != CLASS_COMPLETION;
        table->member[row] = member;
        table->function[row] = function_ids[key];
        table->calls[row] = portion(totals->calls[member], key, FUNCTIONS);
        table->time_ns[row] = portion(totals->mpi_ns[member], key, FUNCTIONS);
        table->sent_bytes[row] = moves_bytes * portion(totals->sent_bytes[member], key, FUNCTIONS);
        table->received_bytes[row] =
            moves_bytes * portion(totals->received_bytes[member], key, FUNCTIONS);
    }
}

static void fill_peers(Wire__Peers *table, const Wire__Totals *totals, uint32_t world_size)
{
    set_rows(&table->base, totals->n_rank * PEERS);
    for (uint32_t row = 0; row < table->n_member; row++) {
        const uint32_t member = row / PEERS, key = row % PEERS;
        table->member[row] = member;
        table->peer[row] = (int32_t)((totals->rank[member] + 1 + key * key) % world_size);
        table->messages[row] = portion(totals->calls[member] / 2, key, PEERS);
        table->bytes[row] = portion(totals->sent_bytes[member], key, PEERS);
    }
}

static void fill_breakdown(Wire__Breakdown *table, const Wire__Totals *totals, uint32_t keys)
{
    set_rows(&table->base, totals->n_rank * keys);
    size_t row = 0;
    for (uint32_t key = 0; key < keys; key++)
        for (uint32_t member = 0; member < totals->n_rank; member++, row++) {
            table->key[row] = key;
            table->member[row] = member;
            table->calls[row] = portion(totals->calls[member] + keys, key, keys);
            table->time_ns[row] = portion(totals->mpi_ns[member] + keys, key, keys);
            table->bytes[row] = portion(totals->sent_bytes[member] + keys, key, keys);
        }
}

static void fill_launch(struct tables *tables, const struct subject *subject)
{
    Wire__Launch *launch = &tables->launch;
    launch->uid = 1000 + (uint32_t)(subject->job % USERS);
    snprintf(launch->user = tables->user, sizeof tables->user, "user%" PRIu32, launch->uid);
    snprintf(launch->job = tables->job, sizeof tables->job, "%" PRIu64, subject->job);
    launch->raw_job = launch->job;
    launch->step = "0";
    launch->job_name = "solver";
    launch->account = launch->user;
    launch->partition = "compute";
    launch->library = "Open MPI v4.1.4";
    launch->launch = noise_of(subject->job, UINT64_MAX);
    launch->world_size = subject->world_size;
    launch->node = (char *)subject->node;
    launch->start_unix_ns = subject->start_unix_ns;
}

static void fill_detail(struct tables *tables, const struct subject *subject)
{
    fill_launch(tables, subject);
    set_rows(&tables->members.base, subject->ranks);
    for (uint32_t i = 0; i < subject->ranks; i++) {
        const uint64_t instance = noise_of(~subject->job, subject->first_rank + i);
        tables->members.instance[i] = instance;
        tables->members.startup_ns[i] = scaled(NS_PER_S, noise_factor(instance, 0, 0.1));
    }
    for (uint32_t i = 0; i < COMMUNICATORS; i++)
        tables->communicators.size[i] = i ? subject->ranks : subject->world_size;
    set_rows(&tables->counters.base, subject->ranks);
    counters_fill(&tables->counters, &tables->totals);
    fill_functions(&tables->functions, &tables->totals);
    fill_peers(&tables->peers, &tables->totals, subject->world_size);
    instants_fill(&tables->instants, subject, &tables->totals, tables->record.age_ns);
    instant_tables_finish(&tables->instants, &tables->detail);
    fill_breakdown(&tables->by_site, &tables->totals, SITES);
    fill_breakdown(&tables->by_size, &tables->totals, SIZES);
    fill_breakdown(&tables->by_communicator, &tables->totals, COMMUNICATORS);
}

static void pad(struct tables *tables)
{
    const size_t wanted =
        wire__record__get_packed_size(&tables->record) * tables->padding_pct / 100;
    const size_t size = wanted < MOST_PADDING_BYTES ? wanted : MOST_PADDING_BYTES;
    for (size_t i = 0; i < PADDING_PREFIX_BYTES; i++)
        tables->padding_bytes[i] =
            (uint8_t)((size >> 7 * i & 0x7f) | (i + 1 < PADDING_PREFIX_BYTES ? 0x80 : 0));
    tables->padding =
        (ProtobufCMessageUnknownField){PADDING_FIELD, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
                                       PADDING_PREFIX_BYTES + size, tables->padding_bytes};
    tables->record.base.n_unknown_fields = 1;
    tables->record.base.unknown_fields = &tables->padding;
}

Wire__Record *tables_state(struct tables *tables, const struct subject *subject,
                           const struct frame_header *header, uint64_t age_ns)
{
    Wire__Record *record = &tables->record;
    wire__record__init(record);
    record->age_ns = age_ns;
    fill_totals(record->totals = &tables->totals, subject, age_ns, header->final);
    if (subject->job % JOBS_A_HYBRID == 0)
        fill_openmp(record->openmp = &tables->openmp, record->totals);
    fill_ports(record->ports = &tables->ports, subject, age_ns);
    if (header->kind == FRAME_DETAIL) {
        fill_detail(tables, subject);
        record->detail = &tables->detail;
    }
    if (tables->padding_pct)
        pad(tables);
    return record;
}

/* Those before a point, or NULL if it is too near to the one before. */
static Wire__Slices *slices_before(struct tables *tables, const struct subject *subject,
                                   uint64_t age_ns)
{
    const uint64_t from_ns = schedule_point_before(age_ns - 1, subject->world_size);
    const uint64_t length_ns = schedule_slice_ns(from_ns, subject->world_size);
    const uint64_t count = (age_ns - from_ns) / length_ns;
    if (count < 2)
        return NULL;
    const double busy = 1 - (double)progress_of(subject, 0, age_ns).mpi_ns / (double)age_ns;
    for (uint64_t s = 0; s < count; s++)
        tables->busiest_ms[s] = (uint32_t)(busy * (double)length_ns / NS_PER_MS *
                                           noise_factor(subject->first_rank, from_ns + s, 0.1));
    Wire__Slices *table = &tables->slices;
    wire__slices__init(table);
    tables->slices_rank = subject->first_rank;
    table->from_age_us = from_ns / NS_PER_US;
    table->length_us = length_ns / NS_PER_US;
    table->n_rank = 1;
    table->rank = &tables->slices_rank;
    table->n_busiest_ms = count;
    table->busiest_ms = tables->busiest_ms;
    return table;
}

Wire__Record *tables_timeline(struct tables *tables, const struct subject *subject,
                              const uint64_t *ages_ns, size_t points)
{
    Wire__Timeline *table = &tables->timeline;
    set_rows(&table->base, points * subject->ranks);
    table->n_age_us = points;
    table->n_rank = subject->ranks;
    table->n_port_kind = tables->ports.n_kind;
    table->n_tx_bytes = points * table->n_port_kind;
    for (size_t p = 0; p < points; p++) {
        table->age_us[p] = ages_ns[p] / NS_PER_US;
        for (uint32_t r = 0; r < subject->ranks; r++) {
            const struct progress progress = progress_of(subject, r, ages_ns[p]);
            table->rank[r] = subject->first_rank + r;
            table->window_us[r * points + p] = table->age_us[p] - noise_of(subject->job, r) % 1000;
            table->mpi_us[r * points + p] = progress.mpi_ns / NS_PER_US;
            table->sent_bytes[r * points + p] = progress.sent_bytes;
        }
        for (size_t k = 0; k < table->n_port_kind; k++) {
            table->port_kind[k] = tables->ports.kind[k];
            table->tx_bytes[k * points + p] = wire_bytes(subject, k, ages_ns[p]);
        }
    }
    wire__record__init(&tables->record);
    tables->record.age_ns = ages_ns[points - 1];
    tables->record.timeline = table;
    tables->record.slices = slices_before(tables, subject, ages_ns[points - 1]);
    return &tables->record;
}
