/* status.c - aggctl status: the health of the aggregator and its agents. */
#include "client/aggctl/admin/health.h"
#include "client/aggctl/admin/hostlist.h"
#include "client/aggctl/command.h"
#include "client/aggctl/source/source.h"
#include "client/aggctl/text/csv.h"
#include "client/aggctl/text/format.h"
#include "client/aggctl/text/prose.h"
#include "client/aggctl/views/columns.h"
#include "common/log.h"
#include "common/sentence.h"
#include "common/text.h"
#include "common/units.h"

#include <stdlib.h>
#include <string.h>

enum { DAY_S = 24 * 3600 };

struct request {
    struct source_choice source;
    enum format format;
    uint64_t limit;
    json_t *expected; /* names; NULL without --expect */
};

static const struct column problem_columns[] = {
    {.key = "problem"}, {.key = "count"}, {.key = "nodes"}, {.key = "detail"}, {0},
};

static bool is_troubled(const json_t *agent)
{
    return !health_is_connected(agent) || field_count(agent, "lost_records") ||
           field_count(agent, "refused_records") || field_count(agent, "refused_ranks");
}

/* So that --limit never hides the troubled agents of a large cluster. */
static json_t *troubled_first(const json_t *agents)
{
    json_t *rows = json_array();
    for (size_t i = 0, troubled = 0; i < json_array_size(agents); i++) {
        json_t *agent = json_array_get(agents, i);
        if (json_array_insert(rows, is_troubled(agent) ? troubled++ : i, agent) != 0) {
            json_decref(rows);
            return NULL;
        }
    }
    return rows;
}

/* How far back one kind of data goes. `kind` is the prefix of its keys. */
static void print_reach(const json_t *retention, const char *title, const char *kind)
{
    char since[32], fits[32], rate[48], reach[64] = "none";
    snprintf(since, sizeof since, "%s_since_unix_s", kind);
    snprintf(fits, sizeof fits, "projection.%s_s", kind);
    snprintf(rate, sizeof rate, "projection.%s_bytes_per_s", kind);
    if (field_get(retention, since))
        snprintf(reach, sizeof reach, "back to %.40s",
                 field_show(retention, since, UNIT_DATE).text);
    printf("%-16s %s", title, reach);
    if (field_get(retention, fits))
        printf("; room for %s at %s a day",
               units_days(json_number_value(field_get(retention, fits))).text,
               units_size(json_number_value(field_get(retention, rate)) * DAY_S).text);
    putchar('\n');
}

static void print_need(const json_t *retention)
{
    if (!field_get(retention, "projection"))
        return;
    printf("%-16s %s keeps every run whole for the age limit, going by the last %s\n",
           "Size needed", field_show(retention, "projection.needed_bytes", UNIT_BYTES).text,
           units_days(json_number_value(field_get(retention, "projection.measured_s"))).text);
}

static void print_traces(const json_t *health)
{
    const uint64_t dropped = field_count(health, "store.dropped_trace_blocks");
    if (!field_count(health, "store.trace_bytes") && !dropped)
        return;
    printf("%-16s %s of that", "Traces", field_show(health, "store.trace_bytes", UNIT_BYTES).text);
    if (dropped)
        printf("; %s block%s dropped", units_count(dropped).text, plural(dropped));
    putchar('\n');
}

static void print_store(const json_t *health)
{
    printf("mpiwatch %s: %s run%s, %s running, %s", field_show(health, "version", UNIT_TEXT).text,
           field_show(health, "store.runs", UNIT_COUNT).text,
           plural(field_count(health, "store.runs")),
           field_show(health, "store.running", UNIT_COUNT).text,
           field_show(health, "store.disk_bytes", UNIT_BYTES).text);
    if (field_get(health, "retention.max_bytes"))
        printf(" of %s", field_show(health, "retention.max_bytes", UNIT_BYTES).text);
    puts(" on disk");
    print_traces(health);
    const json_t *retention = field_get(health, "retention");
    if (field_get(retention, "max_age_s"))
        printf("%-16s %s\n", "Age limit",
               units_days(json_number_value(field_get(retention, "max_age_s"))).text);
    if (!field_get(retention, "summaries_since_unix_s"))
        return;
    print_reach(retention, "Timelines", "timelines");
    print_reach(retention, "Per-rank tables", "ranks");
    print_reach(retention, "Summaries", "summaries");
    print_need(retention);
}

static void print_turned_away(const json_t *health)
{
    static const struct {
        const char *key, *what;
    } rows[] = {{"turned_away.links", "agent link"},
                {"turned_away.connections", "API connection"},
                {"turned_away.requests", "request"}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (field_count(health, rows[i].key))
            printf("%-16s %s %s%s\n", "Turned away",
                   field_show(health, rows[i].key, UNIT_COUNT).text, rows[i].what,
                   plural(field_count(health, rows[i].key)));
}

static int print_agents(const json_t *health, uint64_t limit, struct error *err)
{
    json_t *agents = troubled_first(field_get(health, "agents"));
    if (!agents)
        return error_set(err, "out of memory");
    const size_t total = json_array_size(agents);
    size_t connected = 0;
    for (size_t i = 0; i < total; i++)
        connected += health_is_connected(json_array_get(agents, i));
    if (total == 0)
        puts("No agent is connected.");
    else {
        printf("%zu of %zu agent%s connected\n\n", connected, total, plural(total));
        const struct table table = {agent_columns, agents, limit, false};
        table_print_remainder(stdout, table_print(stdout, &table), total);
    }
    json_decref(agents);
    return 0;
}

/* The list is never wrapped, so that it can be pasted into scontrol or pdsh. */
static int print_nodes(const json_t *problem, struct error *err)
{
    const char *nodes = field_text(problem, "nodes");
    const size_t size = sizeof "\\xNN" * strlen(nodes) + 1;
    char *safe = malloc(size);
    if (!safe)
        return error_set(err, "out of memory");
    printf("%9s%s node%s: %s\n", "", field_show(problem, "count", UNIT_COUNT).text,
           plural(field_count(problem, "count")), text_to_terminal(nodes, safe, size));
    free(safe);
    return 0;
}

static int print_problems(const json_t *problems, struct error *err)
{
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);
        const bool of_store = strcmp(field_text(problem, "problem"), HEALTH_STORE_FAILING) == 0;
        prose_print(stdout, of_store ? "Failing: " : "Warning: ", field_text(problem, "detail"));
        if (field_get(problem, "nodes") && print_nodes(problem, err) != 0)
            return -1;
    }
    return 0;
}

static void print_csv(const json_t *health, const struct request *request)
{
    const json_t *problems = field_get(health, "problems");
    if (request->expected) {
        csv_print(stdout, problem_columns, problems);
        return;
    }
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);
        const char *nodes = field_text(problem, "nodes");
        log_line("%s%s%s", field_text(problem, "detail"), *nodes ? ": " : "", nodes);
    }
    csv_print(stdout, agent_columns, field_get(health, "agents"));
}

static int print(const json_t *health, const struct request *request, bool live, struct error *err)
{
    if (request->format == FORMAT_JSON)
        return format_print_json(stdout, health, err);
    if (request->format == FORMAT_CSV) {
        print_csv(health, request);
        return 0;
    }
    if (request->expected) {
        printf("%s of %s expected agent%s connected and up to date\n",
               field_show(health, "expected.well", UNIT_COUNT).text,
               field_show(health, "expected.nodes", UNIT_COUNT).text,
               plural(field_count(health, "expected.nodes")));
    } else {
        print_store(health);
        print_turned_away(health);
    }
    if (print_problems(field_get(health, "problems"), err) != 0)
        return -1;
    return live && !request->expected ? print_agents(health, request->limit, err) : 0;
}

static int report(json_t *health, const struct request *request, bool live, struct error *err)
{
    if (health_add_problems(health, request->expected) != 0)
        return error_set(err, "out of memory");
    if (print(health, request, live, err) != 0)
        return -1;
    *err->text = '\0'; /* the problems have been printed */
    return request->expected && json_array_size(field_get(health, "problems")) > 0 ? -1 : 0;
}

static enum exit_status ask(const struct request *request, struct error *err)
{
    struct source source;
    struct answer answer = {.status = source_open(&source, &request->source, err)};
    if (answer.status == EXIT_DONE)
        answer = source_ask(&source, "/v1/status", &(struct parameter){0}, err);
    if (answer.document && request->expected && source.offline) {
        error_describe(err, "--expect needs an aggregator; results on disk have no agents");
        answer.status = request->source.from ? EXIT_USAGE : EXIT_FAILED;
    } else if (answer.document && report(answer.document, request, !source.offline, err) != 0)
        answer.status = EXIT_FAILED;
    json_decref(answer.document);
    source_close(&source);
    return answer.status;
}

enum exit_status command_status(int argc, char **argv, struct error *err)
{
    struct request request = {.limit = TABLE_DEFAULT_ROWS};
    const char *format_name = NULL, *node_list = NULL;
    const struct option_spec options[] = {
        {"expect", OPTION_LIST, &node_list, "HOSTS",
         "name those of these nodes, a Slurm host list, that are missing or\n"
         "behind, and exit with 1 if there is any problem",
         0},
        {"limit", OPTION_COUNT, &request.limit, "N", "agents shown in text (default 50; 0 for all)",
         0},
        format_option(&format_name),
        source_from_option(&request.source),
        source_server_option(&request.source),
        source_timeout_option(&request.source),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl status",
        .about = "Shows the aggregator's disk use, how much history it has and has room for, and\n"
                 "each agent's lag and losses. Agents that are cut off or have lost data\n"
                 "come first.",
        .example = "aggctl status\n"
                   "aggctl status --expect 'node[001-200]'",
        .options = options,
    };
    enum exit_status status;
    if (options_parse(&spec, argc, argv, &status) < 0)
        return status;
    if (format_parse(format_name, &request.format, err) != 0)
        return EXIT_USAGE;
    request.expected = node_list ? hostlist_expand(node_list, err) : NULL;
    if (node_list && !request.expected) {
        error_describe(err, "--expect: %s", err->text);
        return EXIT_USAGE;
    }
    status = ask(&request, err);
    json_decref(request.expected);
    return status;
}
