#include "client/aggctl/views/view.h"

#include "client/aggctl/text/choice.h"
#include "client/aggctl/text/csv.h"
#include "client/aggctl/text/prose.h"
#include "client/aggctl/views/columns.h"
#include "client/aggctl/views/counters.h"
#include "client/aggctl/views/hotspots.h"
#include "client/aggctl/views/summary.h"
#include "client/aggctl/views/summary_screen.h"
#include "client/aggctl/views/text_cells.h"
#include "client/aggctl/views/view_table.h"
#include "common/log.h"
#include "common/units.h"

#include <string.h>

struct view {
    const char *name;
    const struct column *columns;
    struct sheet text;
    const char *parameter; /* if it is not the name */
    const char *key;       /* of its rows in the answer, likewise */
    /* A new reference, if the rows are not one member of the answer. */
    json_t *(*gather_rows)(json_t *report);
    /* If the text is more than one table. */
    int (*print_text)(FILE *out, json_t *report, uint64_t limit);
    bool whole_run_only; /* not kept by region */
    bool is_binned;      /* not part of "all" */
};

static json_t *rows_at(const json_t *report, const char *key)
{
    json_t *rows = field_get(report, key);
    return rows ? json_incref(rows) : json_array();
}

static json_t *gather_summary(json_t *report)
{
    return json_pack("[O]", report);
}

/* Every node's rows under `key`, each with its node's name. */
static json_t *gather_of_nodes(const json_t *report, const char *key)
{
    json_t *rows = json_array();
    const json_t *nodes = field_get(report, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const json_t *own = field_get(node, key);
        for (size_t j = 0; j < json_array_size(own); j++) {
            json_t *row = json_copy(json_array_get(own, j));
            if (json_array_append_new(rows, row) != 0 ||
                json_object_set(row, "node", json_object_get(node, "node")) != 0) {
                json_decref(rows);
                return NULL;
            }
        }
    }
    return rows;
}

static json_t *gather_ports(json_t *report)
{
    return gather_of_nodes(report, "ports");
}

static json_t *gather_node_interconnects(json_t *report)
{
    return gather_of_nodes(report, "interconnects");
}

static json_t *gather_settings(json_t *report)
{
    json_t *rows = json_array();
    const char *name;
    json_t *value;
    json_object_foreach(field_get(report, "network_settings"), name, value)
        if (json_array_append_new(rows, json_pack("{sssO}", "name", name, "value", value)) != 0) {
            json_decref(rows);
            return NULL;
        }
    return rows;
}

static int print_findings(FILE *out, json_t *report, uint64_t limit)
{
    (void)limit;
    summary_print_findings(out, report);
    return 0;
}

static int print_summary(FILE *out, json_t *report, uint64_t limit);
static int print_interconnects(FILE *out, json_t *report, uint64_t limit);
static int print_programs(FILE *out, json_t *report, uint64_t limit);
static int print_peers(FILE *out, json_t *report, uint64_t limit);
static int print_hang(FILE *out, json_t *report, uint64_t limit);
static int print_all(FILE *out, json_t *report, uint64_t limit);

#define OF_CALLERS "Time of one rank, among those that made such calls"
#define OF_MEMBERS "Compute and MPI time of one rank"

/* clang-format would give each field a line. */
// clang-format off
static const struct view views[] = {
    {"summary", summary_columns, .gather_rows = gather_summary, .print_text = print_summary},
    {"findings", finding_columns, .parameter = "summary", .print_text = print_findings},
    {"functions", function_columns,
     .text = {.caption = "Functions, summed over ranks",
              .extremes_caption = OF_CALLERS, .extremes = function_extremes}},
    {"hotspots", hotspot_columns, .print_text = hotspots_print, .whole_run_only = true},
    {"sites", site_columns,
     .text = {.caption = "Call sites, summed over ranks; lines need -g, and '<' reads 'inlined into'",
              site_text, label_site, .left_out_key = "sites_left_out",
              .extremes_caption = OF_CALLERS, .extremes = site_extremes}},
    {"sizes", size_columns,
     .text = {.caption = "Message sizes of each function, summed over ranks", size_text, label_size,
              .left_out_key = "sizes_left_out",
              .extremes_caption = OF_CALLERS, .extremes = size_extremes}},
    {"communicators", communicator_columns,
     .text = {.caption = "Communicators, summed over ranks; one without a name has its id in brackets",
              communicator_text, label_communicator, .left_out_key = "communicators_left_out",
              .extremes_caption = OF_CALLERS, .extremes = communicator_extremes}},
    {"ranks", rank_columns,
     .text = {.caption = "Ranks; the slowest is the one that computes longest", .slowest_first = true,
              .extremes_caption = "Over all of these ranks", .extremes = rank_columns,
              .spreads_key = "rank_spreads", .charted_key = "compute_s"}},
    {"late-ranks", late_rank_columns,
     .text = {.caption = "Ranks that the others waited for most; times are summed over those that waited",
              .left_out_key = "late_ranks_left_out"},
     .key = "late_ranks", .whole_run_only = true},
    {"nodes", node_columns,
     .text = {.caption = "Nodes; times are means over ranks, bytes are MPI's payload", .slowest_first = true,
              .extremes_caption = OF_MEMBERS, .extremes = node_extremes, .charted_key = "compute_s"}},
    {"programs", program_columns,
     .text = {.caption = "Programs; compute and MPI are means over ranks", .slowest_first = true,
              .extremes_caption = OF_MEMBERS, .extremes = program_extremes},
     .print_text = print_programs},
    {"regions", region_columns,
     .text = {.caption = "Regions; compute and MPI are means over the ranks that entered, counts are sums",
              .slowest_first = true, .extremes_caption = OF_MEMBERS, .extremes = region_extremes}},
    {"counters", counter_columns, .print_text = counters_print, .whole_run_only = true},
    {"node-counters", node_counter_columns, .parameter = "counters", .key = "node_counters",
     .print_text = counters_print_nodes, .whole_run_only = true},
    {"interconnects", interconnect_columns,
     .text = {.caption = "Interconnects; ports count all of a node's traffic, not only this run's"},
     .parameter = "summary,nodes", .print_text = print_interconnects, .whole_run_only = true},
    {"node-interconnects", node_interconnect_columns, .text = {.caption = "Interconnects of each node"},
     .parameter = "nodes", .gather_rows = gather_node_interconnects, .whole_run_only = true},
    {"settings", setting_columns, .text = {.caption = "Settings that choose the network"},
     .parameter = "programs", .gather_rows = gather_settings},
    {"ports", port_columns,
     .text = {.caption = "Ports; they count all of a node's traffic, not only this run's"},
     .parameter = "nodes", .gather_rows = gather_ports, .whole_run_only = true},
    {"peers", peer_columns,
     .text = {.caption = "Point-to-point messages between world ranks", .left_out_key = "peers_left_out",
              .extremes_caption = "What one rank sends, point to point", .extremes = sender_figures,
              .spreads_key = "peer_spreads"},
     .print_text = print_peers},
    {"node-peers", summed_peer_columns,
     .text = {.caption = "Point-to-point messages between nodes", .left_out_key = "node_peers_left_out"},
     .parameter = "peers", .key = "node_peers"},
    {"program-peers", summed_peer_columns, .text = {.caption = "Point-to-point messages between programs"},
     .parameter = "programs", .key = "program_peers"},
    {"timeline", timeline_columns, .text = {.caption = "Timeline", .sampled = true, .charted_key = "mpi_pct"},
     .whole_run_only = true},
    {"hang", hang_columns,
     .text = {.caption = "Where the ranks are, and for how long at least; '->' marks the odd ones out",
              hang_text, label_hang_group, .left_out_key = "hang.groups_left_out"},
     .parameter = "summary", .key = "hang.groups", .print_text = print_hang},
    {"heatmap", heatmap_columns, .text = {.caption = "Share of each interval that the ranks computed", .sampled = true},
     .whole_run_only = true, .is_binned = true},
    {"matrix", matrix_columns, .text = {.caption = "Point-to-point messages between bands of world ranks"},
     .is_binned = true},
    {"throughput", throughput_columns, .text = {.caption = "Sent by all nodes together; min and max are of one node", .sampled = true},
     .whole_run_only = true, .is_binned = true},
    {"node-throughput", throughput_columns, .text = {.caption = "Sent by each node, or band of nodes", .sampled = true},
     .parameter = "throughput", .key = "node_throughput", .whole_run_only = true, .is_binned = true},
    {"all", .print_text = print_all},
};
// clang-format on

static const struct view *const views_end = views + sizeof views / sizeof *views;

const struct view *view_find(const char *name, struct error *err)
{
    return CHOICE_FIND(views, "view", name, err);
}

const char *view_parameter(const struct view *view)
{
    return view->parameter ? view->parameter : view->name;
}

int view_check_region(const struct view *view, struct error *err)
{
    return view->whole_run_only
               ? error_set(err, "the view '%s' is not kept by region; leave out --region",
                           view->name)
               : 0;
}

static bool is_in_report(const struct view *view, const json_t *report)
{
    return !view->is_binned && (!view->whole_run_only || !field_get(report, "coverage.region"));
}

static const char *key_of(const struct view *view)
{
    return view->key ? view->key : view->name;
}

static json_t *gather_rows(const struct view *view, json_t *report)
{
    return view->gather_rows ? view->gather_rows(report) : rows_at(report, key_of(view));
}

static int print_table(FILE *out, const struct view *view, json_t *report, uint64_t limit)
{
    /* The table has been thinned out, as a note says; "none" would be untrue. */
    if (!view->gather_rows && !field_get(report, key_of(view)))
        return 0;
    json_t *rows = gather_rows(view, report);
    const struct table table = {view->columns, rows, limit, false};
    const int result = rows ? sheet_print(out, &view->text, &table, report) : -1;
    json_decref(rows);
    return result;
}

static int print_named(FILE *out, const char *name, json_t *report, uint64_t limit)
{
    struct error err;
    return print_table(out, view_find(name, &err), report, limit);
}

static int print_summary(FILE *out, json_t *report, uint64_t limit)
{
    if (!field_get(report, "hang"))
        return summary_screen_print(out, report, limit);
    summary_print_figures(out, report, 0);
    summary_print_runs(out, report, limit);
    const int result = print_hang(out, report, limit);
    summary_print_lesser_findings(out, report);
    return result;
}

static int print_interconnects(FILE *out, json_t *report, uint64_t limit)
{
    static const char *const tables[] = {"interconnects", "node-interconnects", "settings"};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        if (print_named(out, tables[i], report, limit) != 0)
            return -1;
    summary_print_interconnect(out, report);
    return 0;
}

/* The table of programs has no room for another column. */
static int print_programs(FILE *out, json_t *report, uint64_t limit)
{
    static const struct column columns[] = {
        {"program", "Program", UNIT_TEXT, SHOW_ALWAYS},
        {"load_balance", "Of the totals", UNIT_RATIO, SHOW_ALWAYS},
        {"load_balance_over_time", "Over time", UNIT_RATIO, SHOW_ALWAYS},
        {0},
    };
    static const struct sheet sheet = {
        .caption = "Load balance; it is lower over time if the slowest rank changes",
        .slowest_first = true};
    if (print_named(out, "programs", report, limit) != 0)
        return -1;
    const struct table table = {columns, field_get(report, "programs"), limit, false};
    return table.rows ? sheet_print(out, &sheet, &table, report) : 0;
}

/* Whether the sums say more than that the one node or program talks to itself. */
static bool has_several_ends(const json_t *report, const char *key)
{
    const json_t *rows = field_get(report, key), *first = json_array_get(rows, 0);
    return json_array_size(rows) > 1 ||
           strcmp(field_text(first, "from"), field_text(first, "to")) != 0;
}

static int print_peers(FILE *out, json_t *report, uint64_t limit)
{
    if (print_named(out, "peers", report, limit) != 0 ||
        (has_several_ends(report, "node_peers") &&
         print_named(out, "node-peers", report, limit) != 0))
        return -1;
    return has_several_ends(report, "program_peers")
               ? print_named(out, "program-peers", report, limit)
               : 0;
}

static int print_hang(FILE *out, json_t *report, uint64_t limit)
{
    if (!field_get(report, "hang")) {
        fputs("\nThe run does not look hung. --view ranks shows the call that each rank is in.\n",
              out);
        return 0;
    }
    const int result = print_named(out, "hang", report, limit);
    summary_print_verdict(out, report);
    return result;
}

static int print_all(FILE *out, json_t *report, uint64_t limit)
{
    summary_print_figures(out, report, 0);
    for (const struct view *view = views; view < views_end; view++)
        if (view->text.caption && is_in_report(view, report) &&
            print_table(out, view, report, limit) != 0)
            return -1;
    if (hotspots_print_any(out, report, limit) != 0 || counters_print(out, report, limit) != 0)
        return -1;
    summary_print_interconnect(out, report);
    summary_print_runs(out, report, limit);
    summary_print_verdict(out, report);
    summary_print_lesser_findings(out, report);
    return 0;
}

static int print_text(FILE *out, const struct view *view, json_t *report, uint64_t limit)
{
    summary_print_heading(out, report);
    return view->print_text ? view->print_text(out, report, limit)
                            : print_table(out, view, report, limit);
}

static int print_csv(FILE *out, const struct view *chosen, json_t *report)
{
    const bool all = !chosen->columns;
    if (all)
        csv_print_long_header(out);
    for (const struct view *view = views; view < views_end; view++) {
        if (all ? !view->columns || !is_in_report(view, report) : view != chosen)
            continue;
        json_t *rows = gather_rows(view, report);
        if (!rows)
            return -1;
        if (all)
            csv_print_long(out, view->name, view->columns, rows);
        else
            csv_print(out, view->columns, rows);
        json_decref(rows);
    }
    return 0;
}

/* CSV has no place for them, and partial figures must not pass for whole ones. */
static void log_notes(const json_t *report)
{
    const json_t *notes = field_get(report, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (json_is_string(json_array_get(notes, i)))
            log_line("%s", json_string_value(json_array_get(notes, i)));
}

static int note_lacking_breakdowns(json_t *report)
{
    const uint64_t known = field_count(report, "breakdown_ranks");
    const uint64_t selected = field_count(report, "coverage.ranks_selected");
    if (!field_get(report, "breakdown_ranks") || known >= selected)
        return 0;
    return json_array_append_new(
        field_get(report, "notes"),
        json_sprintf("Call sites, sizes and communicators are known for only %s of %s ranks.",
                     units_count(known).text, units_count(selected).text));
}

int view_print(FILE *out, const struct view *view, json_t *report, enum format format,
               uint64_t limit, struct error *err)
{
    if (format == FORMAT_JSON)
        return format_print_json(out, report, err);
    if (note_lacking_breakdowns(report) != 0)
        return error_set(err, "out of memory");
    if (format == FORMAT_CSV)
        log_notes(report);
    const int result =
        format == FORMAT_CSV ? print_csv(out, view, report) : print_text(out, view, report, limit);
    return result == 0 ? 0 : error_set(err, "out of memory");
}
