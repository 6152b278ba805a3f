/* metrics.c - /metrics. No label is a job's or a user's, and no run is read. */
#include "aggregatord/api/routes.h"

#include "aggregatord/api/prometheus.h"
#include "aggregatord/store/runs/port_totals.h"
#include "aggregatord/store/sqlite/open.h"

#include <math.h>

struct family {
    const char *name;
    const char *help;
};

static const struct family agent_families[VITAL_COUNT] = {
    [VITAL_CONNECTED] = {"agent_connected", "Whether the node's agent has a link."},
    [VITAL_LAG_S] = {"agent_lag_seconds", "Age of its oldest record that is not acknowledged."},
    [VITAL_SPOOL_BYTES] = {"agent_spool_bytes", "Size of its records that are not acknowledged."},
    [VITAL_RANKS] = {"agent_ranks", "Ranks that it is collecting."},
    [VITAL_CLOCK_OFFSET_S] = {"agent_clock_offset_seconds", "How far its clock is ahead."},
    [VITAL_LOST_RECORDS] = {"agent_lost_records_total", "Records that it dropped."},
    [VITAL_REFUSED_RANKS] = {"agent_refused_ranks_total", "Ranks that it did not collect."},
    [VITAL_REFUSED_RECORDS] = {"agent_refused_records_total",
                               "Its records that the aggregator refused."},
};

static const struct family port_families[METER_DIRECTIONS] = {
    [METER_TX] = {"node_transmit_bytes_total", "Sent by the node's ports under collected runs."},
    [METER_RX] = {"node_receive_bytes_total", "Received by the node's ports under collected runs."},
};

/* In the order of the query's columns. */
static const struct family partition_families[] = {
    {"ended_runs_total", "Runs that have ended."},
    {"core_seconds_total", "Core time of the runs that have ended."},
    {"measured_core_seconds_total", "The part of the core time whose losses are known."},
    {"mpi_lost_core_seconds_total", "Core time in MPI that imbalance does not explain."},
    {"imbalance_lost_core_seconds_total", "Core time in MPI while the slowest rank computes."},
};

static void add_single(struct exposition *page, const char *name, const char *help, double value)
{
    exposition_begin_family(page, name, help);
    exposition_add(page, NULL, value);
}

static void add_store(struct exposition *page, const struct api_context *source)
{
    struct database *database = source->reader.database;
    exposition_begin_family(page, "build_info", "The aggregator's version.");
    exposition_add(page, LABELS("version", MPIWATCH_VERSION), 1);
    add_single(page, "store_writable", "Whether the database can be written.",
               !*source->store_failure.text);
    add_single(page, "store_bytes", "Size of the database's files.",
               (double)file_disk_bytes(source->path));
    add_single(page, "store_max_bytes", "The limit on that size.",
               (double)source->budget.max_bytes);
    add_single(page, "stored_runs", "Runs in the database.",
               (double)catalog_count(database, &(struct selection){0}));
    add_single(page, "running_runs", "Runs with a node that is reporting.",
               (double)catalog_count_running(&source->reader, (struct viewer){0}));
    add_single(page, "deleted_runs_total", "Runs that retention has deleted.",
               (double)catalog_runs_deleted(database));
}

static void add_expiry(struct exposition *page, const char *of, uint64_t unix_s)
{
    exposition_add(page, LABELS("of", of), unix_s ? (double)unix_s : NAN);
}

static void add_fleet(struct exposition *page, const struct fleet_vitals *fleet)
{
    static const char *const kinds[TURNED_KINDS] = {
        [TURNED_LINK] = "link", [TURNED_CONNECTION] = "connection", [TURNED_REQUEST] = "request"};
    exposition_begin_family(page, "turned_away_total",
                            "Agents' links, and the API's connections and requests, past a limit.");
    for (size_t kind = 0; kind < TURNED_KINDS; kind++)
        exposition_add(page, LABELS("kind", kinds[kind]), (double)fleet->turned_away[kind]);
    add_single(page, "refused_agents", "Nodes whose last handshake failed over a certificate.",
               (double)fleet->refused_agents);
    exposition_begin_family(page, "certificate_expiry_timestamp_seconds",
                            "When it expires. For agents, the first of the connected ones' files.");
    add_expiry(page, "aggregator", fleet->expiry.certificate_unix_s);
    add_expiry(page, "ca", fleet->expiry.ca_unix_s);
    add_expiry(page, "agents", fleet->agents_expire_unix_s);
    for (size_t vital = 0; vital < VITAL_COUNT; vital++) {
        exposition_begin_family(page, agent_families[vital].name, agent_families[vital].help);
        for (size_t i = 0; i < fleet->count; i++)
            exposition_add(page, LABELS("node", fleet->agents[i].node),
                           fleet->agents[i].values[vital]);
    }
}

static void add_ports(struct exposition *page, struct database *database, enum meter_direction way)
{
    exposition_begin_family(page, port_families[way].name, port_families[way].help);
    sqlite3_stmt *rows = meters_query(database);
    const char *node;
    struct meter_reading count;
    for (size_t i = 0; i < FLEET_MOST_NODES && meters_next(database, rows, &node, &count); i++)
        for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++)
            if (count.bytes[kind][METER_TX] + count.bytes[kind][METER_RX] > 0)
                exposition_add(page, LABELS("node", node, "interconnect", port_kind_name(kind)),
                               count.bytes[kind][way]);
}

static void add_partitions(struct exposition *page, struct database *database)
{
    enum { FAMILIES = sizeof partition_families / sizeof *partition_families };
    for (int i = 0; i < FAMILIES; i++) {
        exposition_begin_family(page, partition_families[i].name, partition_families[i].help);
        sqlite3_stmt *rows = database_query(database,
                                            "SELECT runs, core_s, measured_core_s, mpi_lost_core_s,"
                                            " imbalance_lost_core_s, name FROM partitions",
                                            NULL);
        while (database_next(database, rows)) {
            const char *name = (const char *)sqlite3_column_text(rows, FAMILIES);
            if (name)
                exposition_add(page, LABELS("partition", name), sqlite3_column_double(rows, i));
        }
    }
}

void answer_metrics(const struct api_context *source, struct parameters *parameters,
                    struct api_reply *answer)
{
    (void)parameters;
    if (!source->fleet) {
        reply_refuse(answer, STATUS_NOT_FOUND, "only a running aggregator has metrics");
        return;
    }
    if (source->caller.viewer.confined && !source->caller.only_scrapes) {
        reply_refuse(answer, STATUS_FORBIDDEN,
                     "/metrics is for administrators, and for a token from 'aggctl token issue "
                     "NAME --metrics'");
        return;
    }
    struct fleet_vitals *fleet = fleet_take_vitals(source->fleet);
    if (!fleet)
        return;
    struct exposition page = {0};
    add_store(&page, source);
    add_partitions(&page, source->reader.database);
    add_ports(&page, source->reader.database, METER_TX);
    add_ports(&page, source->reader.database, METER_RX);
    add_fleet(&page, fleet);
    fleet_vitals_destroy(fleet);
    answer->document = exposition_finish(&page);
}
