#include "client/aggctl/views/summary.h"

#include "client/aggctl/text/chart.h"
#include "client/aggctl/text/prose.h"
#include "client/aggctl/views/columns.h"
#include "common/units.h"

#include <math.h>
#include <string.h>

#define LEAST_SHOWN_PCT 0.1

/* Adds nothing if the figure was not measured, and says whether it was. */
static bool add_figure(struct prose *line, const char *before, const json_t *report,
                       const char *key, enum unit unit, const char *after)
{
    const bool known = field_get(report, key) && (unit != UNIT_TEXT || *field_text(report, key));
    if (known)
        prose_append(line, "%s%s%s", before, field_show(report, key, unit).text, after);
    return known;
}

static void add_counted(struct prose *line, const char *before, const json_t *report,
                        const char *key, const char *noun)
{
    if (add_figure(line, before, report, key, UNIT_COUNT, noun))
        prose_append(line, "%s", plural(field_count(report, key)));
}

static bool is_partial(const json_t *report)
{
    return field_count(report, "coverage.ranks_seen") <
           field_count(report, "coverage.ranks_expected");
}

static bool is_filtered(const json_t *report)
{
    return field_count(report, "coverage.ranks_selected") <
           field_count(report, "coverage.ranks_seen");
}

static bool was_paused(const json_t *report)
{
    return json_number_value(field_get(report, "coverage.paused_s")) > 0;
}

static void print_batch(FILE *out, const json_t *report)
{
    static const char *const facts[][2] = {{"job_name", ", name "},
                                           {"step", ", step "},
                                           {"account", ", account "},
                                           {"partition", ", partition "}};
    struct prose line = {""};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        add_figure(&line, facts[i][1], report, facts[i][0], UNIT_TEXT, "");
    if (*line.text)
        prose_print(out, "Scheduler: ", line.text + strlen(", "));
}

struct prose summary_title(const json_t *report)
{
    struct prose line = {""};
    add_figure(&line, "Job ", report, "job", UNIT_TEXT, "");
    add_figure(&line, " (", report, "label", UNIT_TEXT, ")");
    if (field_count(report, "runs") > 1) {
        add_figure(&line, ", run ", report, "run", UNIT_NUMBER, "");
        add_figure(&line, " of ", report, "runs", UNIT_NUMBER, "");
    }
    add_figure(&line, ", region ", report, "coverage.region", UNIT_NUMBER, "");
    add_figure(&line, ": ", report, "state", UNIT_TEXT, ", ");
    if (field_count(report, "coverage.ranks_selected") < field_count(report, "coverage.world_size"))
        add_figure(&line, "", report, "coverage.ranks_selected", UNIT_COUNT, " of ");
    add_counted(&line, "", report, "coverage.world_size", " rank");
    add_counted(&line, " on ", report, "coverage.nodes", " node");
    if (json_array_size(field_get(report, "programs")) == 1)
        add_figure(&line, ", ", json_array_get(field_get(report, "programs"), 0), "program",
                   UNIT_TEXT, "");
    add_figure(&line, ", started ", report, "started_unix_s", UNIT_DATE, "");
    return line;
}

void summary_print_heading(FILE *out, const json_t *report)
{
    prose_print(out, "", summary_title(report).text);
    print_batch(out, report);
    prose_print_each(out, "Note: ", field_get(report, "notes"));
}

static void add_suspension(struct prose *line, const json_t *report)
{
    if (json_number_value(field_get(report, "coverage.suspended_s")) > 0)
        add_figure(line, ", without ", report, "coverage.suspended_s", UNIT_SECONDS, " suspended");
}

static void describe_wall(struct prose *line, const json_t *report)
{
    const char *so_far = strcmp(field_text(report, "state"), "running") == 0 ? " so far" : "";
    if (!field_get(report, "coverage.cap") && !field_get(report, "coverage.start_after_s") &&
        !was_paused(report)) {
        if (add_figure(line, "", report, "summary.wall_s", UNIT_SECONDS, so_far))
            add_figure(line, ", after ", report, "summary.startup_s", UNIT_SECONDS, " of start-up");
        add_suspension(line, report);
        return;
    }
    add_figure(line, "", report, "coverage.covered_s", UNIT_SECONDS, " collected");
    if (was_paused(report))
        add_figure(line, ", ", report, "coverage.paused_s", UNIT_SECONDS, " paused");
    add_suspension(line, report);
    if (add_figure(line, ", of ", report, "summary.elapsed_s", UNIT_SECONDS, " elapsed"))
        prose_append(line, "%s", so_far);
}

static void describe_split(struct prose *line, const json_t *report)
{
    if (!add_figure(line, "", report, "summary.compute_s", UNIT_SECONDS, " computing"))
        return;
    add_figure(line, ", ", report, "summary.mpi_s", UNIT_SECONDS, " in MPI");
    add_figure(line, " (", report, "summary.mpi_pct", UNIT_PERCENT, ")");
}

#define NOTABLE_ERROR_SHARE 0.02 /* of wall */

static void describe_waits(struct prose *line, const json_t *report)
{
    if (!add_figure(line, "", report, "summary.wait_s", UNIT_SECONDS, " waiting")) {
        add_figure(line, "", report, "summary.wait_reason", UNIT_TEXT, "");
        return;
    }
    if (json_number_value(field_get(report, "summary.wait_error_s")) >
        NOTABLE_ERROR_SHARE * json_number_value(field_get(report, "summary.wall_s")))
        add_figure(line, ", give or take ", report, "summary.wait_error_s", UNIT_SECONDS, "");
    const json_t *latest = json_array_get(field_get(report, "late_ranks"), 0);
    if (add_figure(line, " (", latest, "wait_pct", UNIT_PERCENT, ""))
        add_figure(line, " for rank ", latest, "rank", UNIT_NUMBER, ")");
    add_figure(line, ", ", report, "summary.transfer_s", UNIT_SECONDS, " transfer");
    if (json_number_value(field_get(report, "summary.file_s")) > 0)
        add_figure(line, ", ", report, "summary.file_s", UNIT_SECONDS, " file I/O");
    if (json_number_value(field_get(report, "summary.unclassified_s")) > 0)
        add_figure(line, ", ", report, "summary.unclassified_s", UNIT_SECONDS, " unclassified");
    if (strcmp(field_text(report, "summary.wait_method"), "trace") == 0)
        prose_append(line, ", from the trace");
    if (json_number_value(field_get(report, "summary.clock_error_s")) > 0)
        add_figure(line, "; clocks aligned within ", report, "summary.clock_error_s", UNIT_SECONDS,
                   "");
}

static void describe_balance(struct prose *line, const json_t *report)
{
    if (!add_figure(line, "", report, "summary.load_balance", UNIT_RATIO, ""))
        return;
    if (field_count(report, "coverage.ranks_selected") < 2 ||
        !add_figure(line, "; the slowest is rank ", report, "summary.slowest_rank", UNIT_NUMBER,
                    ""))
        return;
    add_figure(line, " on ", report, "summary.slowest_node", UNIT_TEXT, "");
    add_figure(line, ", computing for ", report, "summary.slowest_compute_s", UNIT_SECONDS, "");
}

static void describe_efficiency(struct prose *line, const json_t *report)
{
    if (!add_figure(line, "", report, "summary.parallel_efficiency", UNIT_RATIO, " parallel"))
        return;
    add_figure(line, ", ", report, "summary.communication_efficiency", UNIT_RATIO,
               " communication");
    if (add_figure(line, ", ", report, "summary.load_balance_over_time", UNIT_RATIO,
                   " balance over time"))
        add_figure(line, " (in steps of ", report, "summary.balance_interval_s", UNIT_SECONDS, ")");
}

static void describe_nodes(struct prose *line, const json_t *report)
{
    const uint64_t nodes = field_count(report, "coverage.nodes");
    if (nodes < 2 || nodes == field_count(report, "coverage.ranks_selected") ||
        !add_figure(line, "", report, "summary.load_balance_between_nodes", UNIT_RATIO,
                    " between nodes"))
        return;
    add_figure(line, ", ", report, "summary.load_balance_within_nodes", UNIT_RATIO, " within them");
}

static void add_outliers(struct prose *line, const json_t *outliers, const char *key,
                         enum unit unit)
{
    const json_t *first = json_array_get(field_get(outliers, "top"), 0);
    if (!first)
        return;
    prose_append(line, "%s%s %s (%s, median %s)", *line->text ? "; " : "", key,
                 field_show(first, key, unit).text,
                 field_show(first, "compute_s", UNIT_SECONDS).text,
                 field_show(first, "median_compute_s", UNIT_SECONDS).text);
    if (field_count(outliers, "count") > 1)
        prose_append(line, " and %s more", units_count(field_count(outliers, "count") - 1).text);
}

static void describe_outliers(struct prose *line, const json_t *report)
{
    if (field_count(report, "coverage.nodes") < field_count(report, "coverage.ranks_selected"))
        add_outliers(line, field_get(report, "outlier_nodes"), "node", UNIT_TEXT);
    add_outliers(line, field_get(report, "outlier_ranks"), "rank", UNIT_NUMBER);
}

static void add_route(struct prose *line, const json_t *report, const char *key, const char *where)
{
    if (field_count(report, key) > 0)
        add_figure(line, strchr(line->text, ';') ? ", " : "; ", report, key, UNIT_BYTES, where);
}

static void describe_throughput(struct prose *line, const json_t *report)
{
    if (!add_figure(line, "", report, "summary.sent_bytes_per_s", UNIT_RATE, ""))
        return;
    if (field_count(report, "coverage.nodes") < 2 ||
        field_count(report, "summary.sent_bytes") == 0) {
        add_figure(line, ", ", report, "summary.sent_bytes", UNIT_BYTES, " sent in all");
        return;
    }
    add_figure(line, " of payload, ", report, "summary.node_sent_bytes_per_s", UNIT_RATE,
               " a node");
    add_route(line, report, "summary.off_node_bytes", " off node");
    add_route(line, report, "summary.on_node_bytes", " on node");
    add_route(line, report, "summary.unrouted_bytes", " unrouted");
}

/* The ports of the run's own interconnect, or those of every kind and why it cannot be told. */
static void describe_interconnect(struct prose *line, const json_t *report)
{
    const char *used = field_text(report, "summary.interconnect");
    prose_append(line, "%s", *used ? used : "cannot be told");
    if (strcmp(used, "shared-memory") == 0)
        return;
    const json_t *kinds = field_get(report, "interconnects");
    for (size_t i = 0; i < json_array_size(kinds); i++) {
        const json_t *row = json_array_get(kinds, i);
        const char *kind = field_text(row, "kind");
        const bool relevant = *used ? strcmp(kind, used) == 0 : strcmp(kind, "shared-memory") != 0;
        if (!relevant || !field_get(row, "tx_bytes_per_s"))
            continue;
        prose_append(line, "; %s ports", *used ? "its" : kind);
        add_figure(line, " sent ", row, "tx_bytes_per_s", UNIT_RATE, *used ? " on the wire" : "");
        if (*used)
            add_figure(line, ", at most ", row, "peak_tx_bytes_per_s", UNIT_RATE, "");
    }
    if (!*used)
        add_figure(line, ". ", report, "summary.interconnect_reason", UNIT_TEXT, "");
}

static void describe_overhead(struct prose *line, const json_t *report)
{
    const json_t *overhead = field_get(report, "summary.overhead_pct");
    if (overhead && json_number_value(overhead) < LEAST_SHOWN_PCT)
        prose_append(line, "; overhead under %.1f%%", LEAST_SHOWN_PCT);
    else
        add_figure(line, "; overhead about ", report, "summary.overhead_pct", UNIT_PERCENT, "");
}

static void describe_coverage(struct prose *line, const json_t *report)
{
    add_figure(line, is_partial(report) ? "only " : "", report, "coverage.ranks_seen", UNIT_COUNT,
               "");
    const bool chosen =
        field_count(report, "coverage.ranks_expected") < field_count(report, "coverage.world_size");
    add_counted(line, " of ", report, "coverage.ranks_expected", chosen ? " chosen rank" : " rank");
    add_figure(line, " for ", report, "coverage.covered_s", UNIT_SECONDS, "");
    if (json_number_value(field_get(report, "coverage.window_start_s")) > 0)
        add_figure(line, ", from ", report, "coverage.window_start_s", UNIT_SECONDS,
                   " after MPI_Init");
    add_figure(line, ", until the cap on ", report, "coverage.cap", UNIT_TEXT, "");
    if (is_filtered(report))
        add_figure(line, "; figures are for the ", report, "coverage.ranks_selected", UNIT_COUNT,
                   " selected");
    describe_overhead(line, report);
}

static void describe_openmp(struct prose *line, const json_t *report)
{
    add_counted(line, "", report, "summary.openmp_threads", " thread");
    add_figure(line, ": ", report, "summary.serial_s", UNIT_SECONDS, " serial");
    add_figure(line, ", ", report, "summary.parallel_s", UNIT_SECONDS, " parallel");
    add_figure(line, ", of which ", report, "summary.openmp_imbalance_s", UNIT_SECONDS, " idle");
}

static void describe_regions(struct prose *line, const json_t *report)
{
    const size_t count = json_array_size(field_get(report, "regions"));
    if (count > 0 && !field_get(report, "coverage.region"))
        prose_append(line, "%zu; see --view regions, or one with --region N", count);
}

// clang-format off
static const struct {
    const char *label;
    void (*describe)(struct prose *line, const json_t *report);
    bool always; /* also when there is nothing to say */
    unsigned spare; /* it is left out if `spare` is this or more; 0 if never */
} figures[] = {
    {"  Wall time     ", describe_wall, true, 0},
    {"  Mean rank     ", describe_split, true, 0},
    {"  In MPI        ", describe_waits, false, 0},
    {"  OpenMP        ", describe_openmp, false, 0},
    {"  Load balance  ", describe_balance, true, 0},
    {"                ", describe_nodes, false, 3},
    {"  Outliers      ", describe_outliers, false, 2},
    {"  Efficiency    ", describe_efficiency, true, 4},
    {"  Throughput    ", describe_throughput, true, 0},
    {"  Interconnect  ", describe_interconnect, true, 0},
    {"  Coverage      ", describe_coverage, true, 0},
    {"  Regions       ", describe_regions, false, 0},
};
// clang-format on

static void print_charts(FILE *out, const struct style *style, const json_t *report)
{
    enum { CHART_COLUMNS = 40 };
    const json_t *wait = field_get(report, "summary.wait_s");
    const double mpi_s = json_number_value(field_get(report, "summary.mpi_s"));
    const double total_s = mpi_s + json_number_value(field_get(report, "summary.compute_s"));
    if (total_s <= 0)
        return;
    fputs("                ", out);
    chart_split(out, style, mpi_s / total_s, wait ? json_number_value(wait) / total_s : NAN,
                CHART_COLUMNS);
    fputc('\n', out);
    const json_t *timeline = field_get(report, "timeline");
    if (json_array_size(timeline) < 2)
        return;
    fputs("  MPI by time   ", out);
    chart_sparkline(out, style, &(struct series){timeline, "mpi_pct", 100, COLOUR_MPI},
                    CHART_COLUMNS);
    fputs("  0 to 100%\n", out);
}

void summary_print_figures(FILE *out, const struct style *style, const json_t *report,
                           unsigned spare)
{
    fputc('\n', out);
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++) {
        if (figures[i].spare && figures[i].spare <= spare)
            continue;
        if (spare && figures[i].describe == describe_interconnect &&
            strcmp(field_text(report, "summary.interconnect"), "shared-memory") == 0)
            continue;
        struct prose line = {""};
        figures[i].describe(&line, report);
        if (*line.text || figures[i].always)
            prose_print(out, figures[i].label, *line.text ? line.text : "-");
        if (figures[i].describe == describe_split && style->charts && !spare)
            print_charts(out, style, report);
    }
}

void summary_print_runs(FILE *out, const json_t *report, uint64_t limit)
{
    const json_t *runs = field_get(report, "run_list");
    if (json_array_size(runs) < 2)
        return;
    fputs("\nRuns; --run N shows another:\n", out);
    const size_t printed = table_print(out, &(struct table){run_columns, runs, limit, false});
    const uint64_t total = json_array_size(runs) + field_count(report, "run_list_left_out");
    if (total == json_array_size(runs))
        table_print_remainder(out, printed, total);
    else
        fprintf(out, "  %s of %s runs left out; 'aggctl jobs' lists them.\n",
                units_count(total - printed).text, units_count(total).text);
}

void summary_print_interconnect(FILE *out, const json_t *report)
{
    struct prose line = {""};
    if (!add_figure(&line, "The run's interconnect is ", report, "summary.interconnect", UNIT_TEXT,
                    "."))
        prose_append(&line, "The run's interconnect cannot be told.");
    add_figure(&line, " ", report, "summary.interconnect_reason", UNIT_TEXT, "");
    fputc('\n', out);
    prose_print(out, "", line.text);
}

/* The verdict of a healthy run, or one that cannot tell, states no finding. A finding's text opens
 * with its cause and cost, up to a colon. */
size_t summary_findings_in_verdict(const json_t *report)
{
    const json_t *first = json_array_get(field_get(report, "findings"), 0);
    const char *text = field_text(first, "text"), *verdict = field_text(report, "summary.verdict");
    if (!field_get(first, "cost_s"))
        return first != NULL;
    return memmem(verdict, strlen(verdict), text + (*text != 0),
                  strcspn(text + (*text != 0), ":.")) != NULL;
}

void summary_print_verdict(FILE *out, const json_t *report)
{
    if (!*field_text(report, "summary.verdict"))
        return;
    struct prose verdict = {""};
    add_figure(&verdict, "", report, "summary.verdict", UNIT_TEXT, "");
    if (summary_findings_in_verdict(report))
        add_figure(&verdict, " ", json_array_get(field_get(report, "findings"), 0), "advice",
                   UNIT_TEXT, "");
    fputc('\n', out);
    prose_print(out, "", verdict.text);
}

void summary_print_lesser_findings(FILE *out, const json_t *report)
{
    const json_t *findings = field_get(report, "findings");
    for (size_t i = summary_findings_in_verdict(report); i < json_array_size(findings); i++)
        prose_print(out, "Also: ", field_text(json_array_get(findings, i), "text"));
}

void summary_print_findings(FILE *out, const json_t *report)
{
    const json_t *findings = field_get(report, "findings");
    if (json_array_size(findings) == 0)
        summary_print_verdict(out, report);
    for (size_t i = 0; i < json_array_size(findings); i++) {
        struct prose number = {""};
        prose_append(&number, "%zu. ", i + 1);
        fputc('\n', out);
        prose_print(out, number.text, field_text(json_array_get(findings, i), "text"));
    }
}
