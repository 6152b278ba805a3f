/* query.c - aggctl query and report: show views of one run. */
#include "aggregatord/analysis/views/report.h"
#include "client/aggctl/command.h"
#include "client/aggctl/source/run_choice.h"
#include "client/aggctl/symbols/sites.h"
#include "client/aggctl/text/table.h"
#include "client/aggctl/trace/timeline/timeline.h"
#include "client/aggctl/views/hotspots.h"
#include "client/aggctl/views/html.h"
#include "client/aggctl/views/paths.h"
#include "client/aggctl/views/row_choice.h"
#include "client/aggctl/views/view.h"

#include <string.h>

enum { REPORT_ROWS = 10 };

struct query {
    struct run_choice wanted;
    const char *view_name;
    const char *page; /* where to write one */
    uint64_t limit;
    struct row_choice rows;
    struct view_list views;
};

/* For what the text adds to a summary: another view of the same run. NULL where that would make a
 * quick answer slow, and where the view is gone. */
static json_t *ask_also(struct source *source, const struct query *query, const json_t *report,
                        const char *view)
{
    enum { MOST_RANKS = 4096 };
    struct run_choice wanted = query->wanted;
    if (wanted.format != FORMAT_TEXT || field_count(report, "coverage.ranks_seen") > MOST_RANKS)
        return NULL;
    const struct shown run = field_show(report, "run", UNIT_NUMBER);
    wanted.job = field_text(report, "job");
    wanted.run = run.text;
    wanted.estimate |= strcmp(field_text(report, "summary.wait_method"), "trace") == 0;
    return run_choice_ask(&wanted, source, view, &(struct error){""}).document;
}

static void add_to_summary(struct source *source, const struct query *query, json_t *report)
{
    const bool has_summary = view_list_has(&query->views, view_named("summary"));
    const bool has_chart = has_summary && !query->wanted.region && style_of(stdout).charts;
    const bool has_path = (has_summary || view_list_has(&query->views, view_named("findings"))) &&
                          paths_explain_verdict(report);
    json_t *more = has_chart ? ask_also(source, query, report, "timeline") : NULL;
    if (field_get(more, "timeline"))
        json_object_set(report, "timeline", field_get(more, "timeline"));
    json_decref(more);
    more = has_path ? ask_also(source, query, report, "paths") : NULL;
    paths_add_costliest(report, more);
    json_decref(more);
}

static void remove_brought_views(json_t *report, const char *names)
{
    const uint64_t named = report_views(&(struct report_request){.view = names}, &(bool){0});
    views_remove(report, views_brought(named), named);
}

static enum exit_status show(struct source *source, const struct query *query, struct error *err)
{
    struct prose names = {""};
    for (size_t i = 0; i < query->views.count; i++)
        prose_append(&names, "%s%s", i ? "," : "", view_parameter(query->views.tables[i]));
    const struct answer answer = run_choice_ask(&query->wanted, source, names.text, err);
    json_t *report = answer.document;
    if (!report)
        return answer.status;
    add_to_summary(source, query, report);
    bool failed = sites_resolve(report, err) != 0 || hotspots_resolve(report, false, err) != 0;
    remove_brought_views(report, names.text);
    for (size_t i = 0; !failed && i < query->views.count; i++)
        failed = row_choice_apply(&query->rows, query->views.tables[i], report, err) != 0;
    failed = failed || view_list_print(stdout, &query->views, report, query->wanted.format,
                                       query->limit, err) != 0;
    json_decref(report);
    return failed ? EXIT_FAILED : answer.status;
}

static enum exit_status write_page(struct source *source, const struct query *query,
                                   struct error *err)
{
    struct answer answer = run_choice_ask(&query->wanted, source, PAGE_VIEW, err);
    if (answer.document && (timeline_add(&query->wanted, source, answer.document, err) != 0 ||
                            html_write_report(query->page, answer.document, err) != 0))
        answer.status = EXIT_FAILED;
    json_decref(answer.document);
    return answer.status;
}

static int check_options(struct query *query, char **operands, struct error *err)
{
    struct run_choice *wanted = &query->wanted;
    if (run_choice_settle(wanted, operands, err) != 0 ||
        view_list_parse(&query->views, query->view_name, err) != 0)
        return -1;
    if (wanted->format == FORMAT_FOLDED &&
        (query->views.count > 1 || query->views.tables[0] != view_named("paths")))
        return error_set(err, "only call paths can be folded; use 'aggctl query --view paths'");
    for (size_t i = 0; i < query->views.count; i++)
        if ((wanted->region && view_check_region(query->views.tables[i], err) != 0) ||
            row_choice_check(&query->rows, query->views.tables[i], err) != 0)
            return -1;
    return 0;
}

static enum exit_status run_command(struct query *query, const struct command_spec *spec, int argc,
                                    char **argv, struct error *err)
{
    enum exit_status status;
    const int first = options_parse(spec, argc, argv, &status);
    if (first < 0)
        return status;
    if (check_options(query, argv + first, err) != 0)
        return EXIT_USAGE;
    status = html_check(query->page, query->wanted.format_name, err);
    if (status != EXIT_DONE)
        return status;
    struct source source;
    status = run_choice_open(&query->wanted, &source, err);
    if (status == EXIT_DONE)
        status = (query->page ? write_page : show)(&source, query, err);
    source_close(&source);
    return status;
}

static struct option_spec estimate_option(struct query *query)
{
    return (struct option_spec){"estimate",
                                OPTION_FLAG,
                                &query->wanted.estimate,
                                NULL,
                                "of a traced run: the figures that it would have had without",
                                0};
}

enum exit_status command_query(int argc, char **argv, struct error *err)
{
    struct query query = {
        .wanted.formats = FORMATS_OF_PATHS, .view_name = "summary", .limit = TABLE_DEFAULT_ROWS};
    const struct prose views_help = view_help();
    const struct option_spec options[] = {
        RUN_CHOICE_RUN_OPTIONS(query.wanted),
        {"view", OPTION_TEXT, &query.view_name, "NAME,...", views_help.text, 0},
        {"function", OPTION_TEXT, &query.rows.function, "NAME",
         "only rows with a function or caller whose name has this", 0},
        {"sort", OPTION_TEXT, &query.rows.sort, "KEY", "by a column of the CSV, largest first", 0},
        RUN_CHOICE_FILTER_OPTIONS(query.wanted),
        estimate_option(&query),
        {"limit", OPTION_COUNT, &query.limit, "N",
         "rows of a table in text (default 50; 0 for all)", 0},
        RUN_CHOICE_LAST_OPTIONS(query.wanted),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl query",
        .operands = "[JOB | PATH]",
        .about =
            "Reports on one run of a job, finished or still running.\n"
            "It reads ./mpiwatch-JOB/ if that exists, and otherwise asks the site's aggregator.",
        .example = "aggctl query 1234\n"
                   "aggctl query --from results/ --view ranks --node node7 --format csv\n"
                   "aggctl query 1234 --view paths --format folded",
        .options = options,
    };
    return run_command(&query, &spec, argc, argv, err);
}

enum exit_status command_report(int argc, char **argv, struct error *err)
{
    struct query query = {.view_name = "all", .limit = REPORT_ROWS};
    const struct option_spec options[] = {
        RUN_CHOICE_RUN_OPTIONS(query.wanted),
        html_option(&query.page),
        RUN_CHOICE_FILTER_OPTIONS(query.wanted),
        estimate_option(&query),
        {"limit", OPTION_COUNT, &query.limit, "N",
         "rows of a table in text (default 10; 0 for all)", 0},
        RUN_CHOICE_LAST_OPTIONS(query.wanted),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl report",
        .operands = "[JOB | PATH]",
        .about = "Gives the whole report of one run: the top of every table as text, or with -o "
                 "one\nHTML page with charts, which needs no network and can be mailed.",
        .example = "aggctl report 1234\n"
                   "aggctl report --job 1234 -o report.html",
        .options = options,
    };
    return run_command(&query, &spec, argc, argv, err);
}
