/* compare.c - aggctl compare: find each side's run, and show their comparison. */
#include "aggregatord/analysis/compare/compare.h"
#include "client/aggctl/command.h"
#include "client/aggctl/source/local_results.h"
#include "client/aggctl/source/source.h"
#include "client/aggctl/symbols/sites.h"
#include "client/aggctl/text/field.h"
#include "client/aggctl/text/format.h"
#include "client/aggctl/views/compare_print.h"
#include "client/aggctl/views/hotspots.h"
#include "client/aggctl/views/html.h"
#include "common/log.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_ROWS = 8 };

struct comparison {
    struct source_choice choice;
    const char *page; /* where to write one */
    json_t *reports;
    /* Loading a folder is the slow part, so sides in a row share a source, and it stays open until
     * it is known whose call paths are needed. */
    struct source sources[COMPARE_MOST_SIDES];
    struct source *source;      /* the latest of those, or NULL */
    char source_path[PATH_MAX]; /* of that; empty for an aggregator */
    struct source *source_of_report[COMPARE_MOST_SIDES];
};

/* JOB, JOB:RUN, PATH or PATH:RUN, taken apart. The pointers are NULL for what was left out. */
struct operand {
    char text[PATH_MAX];
    const char *path, *job, *run;
};

/* Beside --from or --server, a name is a job's even if a file happens to have it. */
static bool is_path(const struct source_choice *choice, const char *text)
{
    if (choice->from || choice->server)
        return strchr(text, '/') && access(text, F_OK) == 0;
    return local_results_is_path(text);
}

static int parse_operand(struct operand *operand, const struct source_choice *choice,
                         const char *typed, struct error *err)
{
    *operand = (struct operand){0};
    if ((size_t)snprintf(operand->text, sizeof operand->text, "%s", typed) >= sizeof operand->text)
        return error_set(err, "'%.40s...' is too long for a job or a path", typed);
    char *colon = strrchr(operand->text, ':');
    const bool is_file = is_path(choice, typed) && access(typed, F_OK) == 0;
    if (colon && !is_file && !colon[1 + strspn(colon + 1, "0123456789")]) {
        *colon = '\0';
        operand->run = colon + 1;
    }
    if (!*operand->text || (operand->run && !*operand->run))
        return error_set(err, "'%s' names no run; write JOB, JOB:RUN or a path, as in 1234:2",
                         typed);
    *(is_path(choice, operand->text) ? &operand->path : &operand->job) = operand->text;
    return 0;
}

static enum exit_status open_source(struct comparison *comparison, const struct operand *operand,
                                    struct error *err)
{
    struct source_choice choice = comparison->choice;
    char folder[NAME_MAX + 1];
    if (operand->path)
        choice = (struct source_choice){.from = operand->path};
    else if (!choice.from && !choice.server)
        choice.from = local_results_folder_of(operand->job, folder);
    const char *path = choice.from ? choice.from : "";
    if (comparison->source && strcmp(path, comparison->source_path) == 0)
        return EXIT_DONE;
    comparison->source = comparison->source ? comparison->source + 1 : comparison->sources;
    snprintf(comparison->source_path, sizeof comparison->source_path, "%s", path);
    const enum exit_status status = source_open(comparison->source, &choice, err);
    if (status != EXIT_DONE || !source_has_no_aggregator(comparison->source, &choice))
        return status;
    error_describe(err,
                   "no results of job %s in this folder, and no aggregator at unix:%s; give their "
                   "path, or --from PATH or --server unix:PATH",
                   operand->job, comparison->source->server.address.path);
    return EXIT_FAILED;
}

static enum exit_status add_report(struct comparison *comparison, const char *job, const char *run,
                                   struct error *err)
{
    const struct parameter parameters[] = {
        {"job", job}, {"run", run}, {"view", comparison->page ? PAGE_VIEW : COMPARE_VIEWS}, {0}};
    const struct answer answer = source_ask(comparison->source, "/v1/query", parameters, err);
    if (!answer.document)
        return answer.status;
    comparison->source_of_report[json_array_size(comparison->reports)] = comparison->source;
    if (json_array_append_new(comparison->reports, answer.document) == 0)
        return hotspots_fetch(comparison->source, answer.document, err) == 0 ? EXIT_DONE
                                                                             : EXIT_FAILED;
    error_describe(err, "out of memory");
    return EXIT_FAILED;
}

/* The newest first. */
static struct answer list_runs(struct comparison *comparison, const char *job, struct error *err)
{
    char limit[8];
    snprintf(limit, sizeof limit, "%d", COMPARE_MOST_SIDES);
    const struct parameter parameters[] = {{"job", job}, {"limit", limit}, {0}};
    return source_ask(comparison->source, "/v1/jobs", parameters, err);
}

static enum exit_status add_listed(struct comparison *comparison, const json_t *list,
                                   const char *name, struct error *err)
{
    const uint64_t total = field_count(list, "total");
    if (total < 2 || total > COMPARE_MOST_SIDES) {
        error_describe(err, "%s has %" PRIu64 " run%s; %s, of those that 'aggctl jobs' lists", name,
                       total, total == 1 ? "" : "s",
                       total == 1 ? "name a second to compare it with"
                                  : "name the ones to compare, as JOB or JOB:RUN");
        return EXIT_FAILED;
    }
    const json_t *runs = field_get(list, "jobs");
    enum exit_status status = EXIT_DONE;
    for (size_t i = total; status == EXIT_DONE && i > 0; i--) {
        const json_t *run = json_array_get(runs, i - 1);
        status = add_report(comparison, field_text(run, "job"),
                            field_show(run, "run", UNIT_NUMBER).text, err);
    }
    return status;
}

static enum exit_status add_all_runs(struct comparison *comparison, const struct operand *operand,
                                     struct error *err)
{
    if (operand->run) {
        error_describe(err, "that is one run; name a second, or leave out ':%s' for them all",
                       operand->run);
        return EXIT_USAGE;
    }
    struct answer list = list_runs(comparison, operand->job, err);
    if (list.document)
        list.status = add_listed(comparison, list.document, operand->text, err);
    json_decref(list.document);
    return list.status;
}

static enum exit_status add_one_run(struct comparison *comparison, const struct operand *operand,
                                    struct error *err)
{
    const enum exit_status status = add_report(comparison, operand->job, operand->run, err);
    if (status != EXIT_DONE || operand->run)
        return status;
    const json_t *report =
        json_array_get(comparison->reports, json_array_size(comparison->reports) - 1);
    const struct answer list = list_runs(comparison, operand->job, err);
    const uint64_t total = field_count(list.document, "total");
    if (total > 1)
        log_line("%s has %" PRIu64 " runs; taking %s:%" PRIu64 ", the largest%s", operand->text,
                 total, field_text(report, "job"), field_count(report, "run"),
                 operand->path ? " of its latest job" : "");
    json_decref(list.document);
    return list.status;
}

static enum exit_status add_sides(struct comparison *comparison, char **typed, int count,
                                  struct error *err)
{
    enum exit_status status = EXIT_DONE;
    for (int i = 0; status == EXIT_DONE && i < count; i++) {
        struct operand operand;
        if (parse_operand(&operand, &comparison->choice, typed[i], err) != 0)
            return EXIT_USAGE;
        status = open_source(comparison, &operand, err);
        if (status == EXIT_DONE)
            status = (count == 1 ? add_all_runs : add_one_run)(comparison, &operand, err);
    }
    return status;
}

/* They take a run's records, which the other views do not. Where those have been thinned out, the
 * rest of the comparison is still worth showing. */
static int add_paths(const struct comparison *comparison, struct error *err)
{
    size_t i;
    json_t *report;
    json_array_foreach(comparison->reports, i, report) {
        if (!compare_uses_paths(comparison->reports, i))
            continue;
        const struct shown run = field_show(report, "run", UNIT_NUMBER);
        const struct parameter parameters[] = {
            {"job", field_text(report, "job")}, {"run", run.text}, {"view", "sites"}, {0}};
        if (!field_get(report, "sites"))
            json_object_update_missing_new(
                report,
                source_ask(comparison->source_of_report[i], "/v1/query", parameters, err).document);
        if (sites_resolve(report, err) != 0)
            return -1;
    }
    return 0;
}

static int show(const struct comparison *comparison, enum format format, uint64_t limit,
                struct error *err)
{
    json_t *document =
        add_paths(comparison, err) == 0 ? compare_build(comparison->reports, err) : NULL;
    if (!document)
        return -1;
    int result = 0;
    if (comparison->page)
        result = html_write_comparison(comparison->page, document, comparison->reports, err);
    else if (format == FORMAT_TEXT)
        compare_print_text(stdout, document, limit);
    else if (format == FORMAT_CSV)
        result = compare_print_csv(stdout, document, err);
    else
        result = format_print_json(stdout, document, err);
    json_decref(document);
    return result;
}

enum exit_status command_compare(int argc, char **argv, struct error *err)
{
    struct comparison comparison = {0};
    const char *format_name = NULL;
    uint64_t limit = DEFAULT_ROWS;
    const struct option_spec options[] = {
        {"limit", OPTION_COUNT, &limit, "N",
         "nodes, programs or functions of a table in text (default 8; 0 for all)", 0},
        format_option(&format_name),
        html_option(&comparison.page),
        source_from_option(&comparison.choice),
        source_server_option(&comparison.choice),
        source_timeout_option(&comparison.choice),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl compare",
        .operands = "A [B...]",
        .about = "Sets runs side by side, and explains how each differs from A. A side is JOB, "
                 "JOB:RUN,\nor the path of a results folder or a database file. One side alone "
                 "means all its runs.\nRuns that were capped or have not finished are compared by "
                 "the work that they did.\nRuns that differ in ranks also get their speed-up and "
                 "efficiency.",
        .example = "aggctl compare 1234 1240\n"
                   "aggctl compare 1234 1240 -o compare.html\n"
                   "aggctl compare infiniband/ ethernet/ --format csv\n"
                   "aggctl compare --from results/ 1234:1 1234:3",
        .options = options,
    };
    enum exit_status status;
    const int first = options_parse(&spec, argc, argv, &status);
    if (first < 0)
        return status;
    enum format format;
    if (format_parse(format_name, &format, err) != 0)
        return EXIT_USAGE;
    if (first == argc || argc - first > COMPARE_MOST_SIDES) {
        error_describe(err, "name the runs, %d at most, as in 'aggctl compare 1234 1240'",
                       COMPARE_MOST_SIDES);
        return EXIT_USAGE;
    }
    status = html_check(comparison.page, format_name, err);
    if (status != EXIT_DONE)
        return status;
    comparison.reports = json_array();
    status = add_sides(&comparison, argv + first, argc - first, err);
    if (status == EXIT_DONE && show(&comparison, format, limit, err) != 0)
        status = EXIT_FAILED;
    for (size_t i = 0; i < COMPARE_MOST_SIDES; i++)
        source_close(&comparison.sources[i]);
    json_decref(comparison.reports);
    return status;
}
