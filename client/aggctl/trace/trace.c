/* trace.c - aggctl trace: sum up a run's trace, export it, or take one from a running job. */
#include "client/aggctl/command.h"
#include "client/aggctl/source/run_choice.h"
#include "client/aggctl/text/field.h"
#include "client/aggctl/trace/json_export.h"
#include "client/aggctl/trace/last_calls.h"
#include "client/aggctl/trace/otf2/export.h"
#include "client/aggctl/trace/overview.h"
#include "common/log.h"
#include "common/path.h"
#include "common/units.h"

#include <libgen.h>
#include <string.h>

enum { USUAL_LAST_CALLS = 10, USUAL_THREADS = 8 };

#define NOT_GIVEN UINT64_MAX

#ifndef MPIWATCH_OTF2
static int lack_otf2(const char *path, struct error *err)
{
    return error_set(
        err, "cannot write %s: this aggctl was built without libotf2; name a .json file", path);
}
#endif

static const struct exporter {
    const char *suffix;
    int (*check)(const char *path, struct error *err);
    int (*write)(const char *path, struct traced_run *run, struct error *err);
} exporters[] = {
    {".json", json_export_check, json_export},
#ifdef MPIWATCH_OTF2
    {".otf2", otf2_export_check, otf2_export},
#else
    {".otf2", lack_otf2, NULL},
#endif
};

struct request {
    struct run_choice wanted;
    const char *output, *ranks_text;
    uint64_t last_calls, window_ns, start_ns, end_ns;

    const struct exporter *exporter;
    struct ranklist ranks;
};

static const struct exporter *exporter_of(const char *path)
{
    const char *suffix = strcmp(path, "-") == 0 ? ".json" : strrchr(path, '.');
    for (size_t i = 0; suffix && i < sizeof exporters / sizeof *exporters; i++)
        if (strcmp(suffix, exporters[i].suffix) == 0)
            return &exporters[i];
    return NULL;
}

static int check_options(struct request *request, char **operands, struct error *err)
{
    if (run_choice_settle(&request->wanted, operands, err) != 0)
        return -1;
    if (ranklist_parse_choice(&request->ranks, request->ranks_text ? request->ranks_text : "all",
                              err) != 0)
        return error_set(err, "--ranks: %s", err->text);
    if (request->output && !(request->exporter = exporter_of(request->output)))
        return error_set(err, "the name after -o must end in .otf2 or .json; for a page with the "
                              "timeline, use 'aggctl report -o FILE'");
    if (request->output &&
        (request->wanted.format_name || request->ranks_text || request->last_calls != NOT_GIVEN))
        return error_set(err, "-o writes every rank's calls; --format, --ranks and --last are for "
                              "the summary without it");
    if (request->wanted.format == FORMAT_CSV)
        return error_set(err, "the summary of a trace is not a table; use --format json");
    if (request->window_ns != NOT_GIVEN && (request->start_ns || request->end_ns != NOT_GIVEN))
        return error_set(err,
                         "--start and --end choose from a trace that exists, so not with --for");
    if (request->start_ns >= request->end_ns)
        return error_set(err, "--end must be later than --start");
    return 0;
}

static int prepare_output(const struct request *request, struct error *err)
{
    if (!request->output)
        return 0;
    if (path_make_folder(dirname(strdupa(request->output)), ACCESSPERMS, err) != 0)
        return -1;
    return request->exporter->check(request->output, err);
}

/* A window is taken only once its output is known to be writable. */
static enum exit_status open_trace(const struct request *request, struct chosen_trace *trace,
                                   struct source *source, const json_t *report, struct error *err)
{
    if (request->window_ns != NOT_GIVEN)
        return prepare_output(request, err) == 0
                   ? chosen_trace_take_window(trace, source, report, request->window_ns, err)
                   : EXIT_FAILED;
    return chosen_trace_open(trace, source, report, err) == 0 && trace->source &&
                   prepare_output(request, err) == 0
               ? EXIT_DONE
               : EXIT_FAILED;
}

static int export(const struct request *request, struct traced_run *run, struct error *err)
{
    if (request->exporter->write(request->output, run, err) != 0)
        return -1;
    json_t *overview = overview_of(run);
    const json_t *notes = field_get(overview, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        log_line("%s", json_string_value(json_array_get(notes, i)));
    json_decref(overview);
    if (run->replayed->totals.calls == 0)
        log_line("no call is in that part of the trace, whose clock ends at %s",
                 units_duration((double)run->replayed->totals.span_ns / NS_PER_S).text);
    return 0;
}

static size_t last_calls_wanted(const struct request *request, const json_t *report)
{
    if (request->last_calls != NOT_GIVEN)
        return request->last_calls;
    const char *state = field_text(report, "state");
    const bool went_wrong =
        field_get(report, "hang") || strcmp(state, "aborted") == 0 || strcmp(state, "lost") == 0;
    return went_wrong || request->ranks_text ? USUAL_LAST_CALLS : 0;
}

static int print_summary(const struct request *request, const struct traced_run *run,
                         json_t *threads, struct error *err)
{
    json_t *overview = overview_of(run);
    int result = json_object_set(overview, "last_calls", threads ? threads : json_null());
    if (result == 0 && request->wanted.format == FORMAT_TEXT) {
        overview_print(stdout, run, overview);
        result = last_calls_print(stdout, threads, request->ranks_text ? SIZE_MAX : USUAL_THREADS);
    }
    if (result != 0)
        error_describe(err, "out of memory");
    else if (request->wanted.format == FORMAT_JSON)
        result = format_print_json(stdout, overview, err);
    json_decref(overview);
    return result;
}

static int summarise(const struct request *request, struct traced_run *run, struct error *err)
{
    const size_t count = last_calls_wanted(request, run->report);
    json_t *threads = count ? last_calls_find(run, &request->ranks, count, err) : NULL;
    if (count ? !threads : traced_run_replay(run, NULL, err) != 0)
        return -1;
    const int result = print_summary(request, run, threads, err);
    json_decref(threads);
    return result;
}

static int use_trace(const struct request *request, const struct chosen_trace *trace,
                     json_t *report, struct error *err)
{
    /* The report's own notes are of figures that are not shown here. */
    json_array_clear(field_get(report, "notes"));
    json_array_extend(field_get(report, "notes"), trace->notes);
    struct traced_run run;
    int result = traced_run_open(&run, trace, report, err);
    run.options = (struct replay_options){
        .from_ns = request->start_ns,
        .until_ns = request->end_ns == NOT_GIVEN ? 0 : request->end_ns,
        .last_ns = request->window_ns == NOT_GIVEN ? 0 : request->window_ns,
    };
    if (result == 0)
        result = (request->output ? export : summarise)(request, &run, err);
    traced_run_close(&run);
    return result;
}

static enum exit_status serve(const struct request *request, struct source *source,
                              struct error *err)
{
    struct answer answer = run_choice_ask(&request->wanted, source, "hang", err);
    if (!answer.document)
        return answer.status;
    struct chosen_trace trace = {0};
    answer.status = open_trace(request, &trace, source, answer.document, err);
    if (answer.status == EXIT_DONE && use_trace(request, &trace, answer.document, err) != 0)
        answer.status = EXIT_FAILED;
    chosen_trace_close(&trace);
    json_decref(answer.document);
    return answer.status;
}

enum exit_status command_trace(int argc, char **argv, struct error *err)
{
    struct request request = {.wanted.estimate = true, /* or the answer would replay it too */
                              .last_calls = NOT_GIVEN,
                              .window_ns = NOT_GIVEN,
                              .end_ns = NOT_GIVEN};
    const struct option_spec options[] = {
        RUN_CHOICE_RUN_OPTIONS(request.wanted),
        {"output", OPTION_TEXT, &request.output, "FILE",
         "export to DIR/NAME.otf2, or to NAME.json for Perfetto\nand Chromium; - is JSON on "
         "standard output",
         'o'},
        {"for", OPTION_DURATION, &request.window_ns, "DURATION",
         "trace a running job for this long, from now", 0},
        {"start", OPTION_DURATION, &request.start_ns, "TIME",
         "only the calls from this time on the trace's clock", 0},
        {"end", OPTION_DURATION, &request.end_ns, "TIME", "only those until this time", 0},
        {"last", OPTION_COUNT, &request.last_calls, "N",
         "list each thread's last N calls (default: 10 if the run\nhung or died, else none)", 0},
        {"ranks", OPTION_LIST, &request.ranks_text, "LIST",
         "list them for these ranks, such as 0-15,35", 0},
        {"format", OPTION_TEXT, &request.wanted.format_name, "FORMAT", "text (default) or json", 0},
        source_from_option(&request.wanted.choice),
        source_server_option(&request.wanted.choice),
        source_timeout_option(&request.wanted.choice),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl trace",
        .operands = "[JOB | PATH]",
        .about = "Says what a run's trace of MPI calls holds and lacks, or exports it for a trace "
                 "viewer.\n"
                 "A run has a trace if it was started with --trace; --for takes one from any "
                 "running job.",
        .example = "aggctl trace 1234\n"
                   "aggctl trace 1234 -o trace/run.otf2\n"
                   "aggctl trace 1234 --for 2s -o run.json",
        .options = options,
    };
    enum exit_status status;
    const int first = options_parse(&spec, argc, argv, &status);
    if (first < 0)
        return status;
    if (check_options(&request, argv + first, err) != 0)
        return EXIT_USAGE;
    struct source source;
    status = run_choice_open(&request.wanted, &source, err);
    if (status == EXIT_DONE)
        status = serve(&request, &source, err);
    source_close(&source);
    return status;
}
