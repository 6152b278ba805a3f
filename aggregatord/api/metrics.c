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

static const struct family agent_families[METRIC_COUNT] = {
    [METRIC_CONNECTED] = {"agent_connected", "Whether the node's agent has a link."},
    [METRIC_LAG_S] = {"agent_lag_seconds", "Age of its oldest record that is not acknowledged."},
    [METRIC_SPOOL_BYTES] = {"agent_spool_bytes", "Size of its records that are not acknowledged."},
    [METRIC_RANKS] = {"agent_ranks", "Ranks that it is collecting."},
    [METRIC_CLOCK_OFFSET_S] = {"agent_clock_offset_seconds", "How far its clock is ahead."},
    [METRIC_LOST_RECORDS] = {"agent_lost_records_total", "Records that it dropped."},
    [METRIC_REFUSED_RANKS] = {"agent_refused_ranks_total", "Ranks that it did not collect."},
    [METRIC_REFUSED_RECORDS] = {"agent_refused_records_total",
                                "Its records that the aggregator refused."},
};

static const struct family port_families[DIRECTION_COUNT] = {
    [DIRECTION_TX] = {"node_transmit_bytes_total",
                      "Sent by the node's ports under collected runs."},
    [DIRECTION_RX] = {"node_receive_bytes_total",
                      "Received by the node's ports under collected runs."},
};

/* In the order of the query's columns. */
static const struct family partition_families[] = {
    {"ended_runs_total", "Runs that have ended."},
    {"core_seconds_total", "Core time of the runs that have ended."},
    {"measured_core_seconds_total", "The part of the core time whose losses are known."},
    {"mpi_lost_core_seconds_total", "Core time in MPI that imbalance does not explain."},
    {"imbalance_lost_core_seconds_total", "Core time in MPI while the slowest rank computes."},
};

static void add_single(struct prometheus_page *page, const char *name, const char *help,
                       double value)
{
    prometheus_begin_family(page, name, help);
    prometheus_add(page, NULL, value);
}

static void add_store(struct prometheus_page *page, const struct api_context *api)
{
    struct database *database = api->reader.database;
    prometheus_begin_family(page, "build_info", "The aggregator's version.");
    prometheus_add(page, LABELS("version", MPIWATCH_VERSION), 1);
    add_single(page, "store_writable", "Whether the database can be written.",
               !*api->store_failure.text);
    add_single(page, "store_bytes", "Size of the database's files.",
               (double)(database_files_bytes(api->path) + api->trace_usage.bytes));
    add_single(page, "store_max_bytes", "The limit on that size.", (double)api->limits.max_bytes);
    add_single(page, "stored_runs", "Runs in the database.",
               (double)catalog_count(database, &(struct selection){0}));
    add_single(page, "running_runs", "Runs with a node that is reporting.",
               (double)catalog_count_running(&api->reader, (struct viewer){0}));
    add_single(page, "deleted_runs_total", "Runs that retention has deleted.",
               (double)catalog_runs_deleted(database));
}

static void add_expiry(struct prometheus_page *page, const char *of, uint64_t unix_s)
{
    prometheus_add(page, LABELS("of", of), unix_s ? (double)unix_s : NAN);
}

static void add_agents(struct prometheus_page *page, const struct agents_metrics *agents)
{
    static const char *const kinds[TURNED_KINDS] = {
        [TURNED_LINK] = "link", [TURNED_CONNECTION] = "connection", [TURNED_REQUEST] = "request"};
    prometheus_begin_family(page, "turned_away_total",
                            "Agents' links, and the API's connections and requests, past a limit.");
    for (size_t kind = 0; kind < TURNED_KINDS; kind++)
        prometheus_add(page, LABELS("kind", kinds[kind]), (double)agents->turned_away[kind]);
    add_single(page, "refused_agents", "Nodes whose last handshake failed over a certificate.",
               (double)agents->refused_agents);
    prometheus_begin_family(page, "certificate_expiry_timestamp_seconds",
                            "When it expires. For agents, the first of the connected ones' files.");
    add_expiry(page, "aggregator", agents->expiry.certificate_unix_s);
    add_expiry(page, "ca", agents->expiry.ca_unix_s);
    add_expiry(page, "agents", agents->agents_expire_unix_s);
    for (size_t metric = 0; metric < METRIC_COUNT; metric++) {
        prometheus_begin_family(page, agent_families[metric].name, agent_families[metric].help);
        for (size_t i = 0; i < agents->count; i++)
            prometheus_add(page, LABELS("node", agents->agents[i].node),
                           agents->agents[i].values[metric]);
    }
}

static void add_ports(struct prometheus_page *page, struct database *database,
                      enum port_direction way)
{
    prometheus_begin_family(page, port_families[way].name, port_families[way].help);
    sqlite3_stmt *rows = port_totals_query(database);
    const char *node;
    struct port_totals count;
    for (size_t i = 0; i < AGENTS_MOST_NODES && port_totals_next(database, rows, &node, &count);
         i++)
        for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++)
            if (count.bytes[kind][DIRECTION_TX] + count.bytes[kind][DIRECTION_RX] > 0)
                prometheus_add(page, LABELS("node", node, "interconnect", port_kind_name(kind)),
                               count.bytes[kind][way]);
}

static void add_partitions(struct prometheus_page *page, struct database *database)
{
    enum { FAMILIES = sizeof partition_families / sizeof *partition_families };
    for (int i = 0; i < FAMILIES; i++) {
        prometheus_begin_family(page, partition_families[i].name, partition_families[i].help);
        sqlite3_stmt *rows = database_query(database,
                                            "SELECT runs, core_s, measured_core_s, mpi_lost_core_s,"
                                            " imbalance_lost_core_s, name FROM partitions",
                                            NULL);
        while (database_next(database, rows)) {
            const char *name = (const char *)sqlite3_column_text(rows, FAMILIES);
            if (name)
                prometheus_add(page, LABELS("partition", name), sqlite3_column_double(rows, i));
        }
    }
}

void answer_metrics(const struct api_context *api, struct parameters *parameters,
                    struct api_reply *reply)
{
    (void)parameters;
    if (!api->agents) {
        reply_refuse(reply, STATUS_NOT_FOUND, "only a running aggregator has metrics");
        return;
    }
    if (api->caller.viewer.confined && !api->caller.only_scrapes) {
        reply_refuse(reply, STATUS_FORBIDDEN,
                     "/metrics is for administrators, and for a token from 'aggctl token issue "
                     "NAME --metrics'");
        return;
    }
    struct agents_metrics *agents = agents_copy_metrics(api->agents);
    if (!agents)
        return;
    struct prometheus_page page = {0};
    add_store(&page, api);
    add_partitions(&page, api->reader.database);
    add_ports(&page, api->reader.database, DIRECTION_TX);
    add_ports(&page, api->reader.database, DIRECTION_RX);
    add_agents(&page, agents);
    agents_metrics_destroy(agents);
    reply->document = prometheus_finish(&page);
}
