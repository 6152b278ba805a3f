/* run.c - aggctl run: the command under `mpiwatch`, then its report. Once the command has started,
 * we end as it did, whatever becomes of the report. */
#include "aggregatord/offline.h"
#include "client/aggctl/command.h"
#include "client/aggctl/run/auto_prefix.h"
#include "client/aggctl/run/local_ranks.h"
#include "client/aggctl/run/watcher.h"
#include "client/aggctl/source/local_results.h"
#include "client/aggctl/source/source.h"
#include "client/aggctl/symbols/sites.h"
#include "client/aggctl/text/table.h"
#include "client/aggctl/views/hotspots.h"
#include "client/aggctl/views/paths.h"
#include "client/aggctl/views/view.h"
#include "client/launch/child.h"
#include "client/launch/shared_folder.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* A launcher that kills its ranks does not wait for their end, nor for their agents' last write. */
#define LAST_RECORD_NS (5 * NS_PER_S)
#define FIRST_RECORD_NS NS_PER_S
#define FIRST_GAP_NS (10 * NS_PER_MS)

struct invocation {
    struct run_request request;
    char id[24];
    enum format format;
    int wait_status;
    struct warnings said;
};

/* Outside an allocation, srun names the job for its program, which would now be the shell. */
static void keep_job_name(const struct run_request *request)
{
    if (request->line.is_slurm && !getenv("SLURM_JOB_ID"))
        setenv("SLURM_JOB_NAME", basename(request->command[request->line.bare[0]]), 0);
}

/* The caller frees the list. */
static char **under_launcher(struct run_request *request)
{
    char *const *command = request->prefixed ? request->prefixed : request->command;
    size_t count = 0;
    while (command[count])
        count++;
    char **words = calloc(count + 3, sizeof *words);
    if (words) {
        words[0] = request->launcher;
        words[1] = "--";
        memcpy(words + 2, command, count * sizeof *words);
    }
    return words;
}

static int run_command(struct invocation *invocation, struct error *err)
{
    struct run_request *request = &invocation->request;
    /* Hydra and srun send our preload to all nodes, and the loader complains where the path does
     * not exist. Ranks that the user gave their own `mpiwatch` do not need it. */
    const bool is_direct = run_request_is_prefixed(request) && run_request_has_nodes(request);
    if (run_request_has_nodes(request) && !collection_is_disabled())
        request->prefixed = auto_prefix_add(request->command, &request->line, request->launcher);
    if (request->prefixed)
        keep_job_name(request);
    char **words = under_launcher(request);
    if (!words)
        return error_set(err, "out of memory");
    struct watcher *watcher = collection_is_disabled() ? NULL : watcher_create(request);
    const int result = child_run(is_direct ? words + 2 : words, &invocation->wait_status, err);
    invocation->said = watcher_destroy(watcher);
    free(words);
    return result;
}

/* A job that has waited in a queue must not be lost to a full quota. */
static int run_uncollected(const struct run_request *request, struct error *err)
{
    log_line("%s. Running %s without collecting", err->text, *request->command);
    if (setenv("MPIWATCH_DISABLE", "1", 1) != 0 ||
        collection_export(&request->collection, err) != 0)
        return error_set(err, "out of memory");
    child_become(request->command);
}

static bool has_warned(const struct invocation *invocation)
{
    return invocation->said.full_folder || invocation->said.missing_ranks;
}

static void say_no_ranks(const struct invocation *invocation)
{
    const struct run_request *request = &invocation->request;
    if (has_warned(invocation) || child_never_ran(invocation->wait_status))
        return;
    if (collection_is_disabled())
        log_line("MPIWATCH_DISABLE is set, so nothing was collected; unset it to get a report");
    else
        missing_advice_for_all(request);
}

static bool lacks_ranks(const json_t *run)
{
    return field_count(run, "ranks_seen") < field_count(run, "ranks_expected");
}

static bool is_running(const json_t *run)
{
    return strcmp(field_text(run, "state"), "running") == 0;
}

static bool aborted_at_once(const json_t *run)
{
    const json_t *wall_s = field_get(run, "wall_s");
    return strcmp(field_text(run, "state"), "aborted") == 0 && wall_s &&
           json_number_value(wall_s) < LAUNCH_AT_ONCE_S;
}

static const json_t *first_that(bool (*holds)(const json_t *run), const json_t *runs)
{
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (holds(json_array_get(runs, i)))
            return json_array_get(runs, i);
    return NULL;
}

/* Warns of missing ranks in a run that ended before the watcher's timeout. */
static void say_missing_ranks(const struct invocation *invocation, const json_t *runs)
{
    const json_t *run = first_that(lacks_ranks, runs);
    if (run && !has_warned(invocation))
        missing_advice_for_some(&invocation->request, field_count(run, "ranks_seen"),
                                field_count(run, "ranks_expected"), aborted_at_once(run));
}

/* The report's note on missing ranks ends in general advice. We know the command, and give our
 * own. */
static void drop_general_advice(const json_t *report)
{
    const json_t *notes = field_get(report, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const char *note = json_string_value(json_array_get(notes, i));
        const char *advice = strstr(note, " ranks reported") ? strstr(note, "). ") : NULL;
        if (advice)
            json_string_setn(json_array_get(notes, i), note, (size_t)(advice + 2 - note));
    }
}

static void say_where(const struct invocation *invocation, const json_t *report)
{
    char folder[PATH_MAX];
    char job[4 * SEGMENT_NAME_BYTES];
    char line[sizeof folder + sizeof job + 128];
    char safe[sizeof line];
    snprintf(
        line, sizeof line, "Results: aggctl query --from %s --job %s --run %" PRIu64 " --view all",
        text_to_shell_word(collection_short_folder(&invocation->request.collection), folder,
                           sizeof folder),
        text_to_shell_word(field_text(report, "job"), job, sizeof job), field_count(report, "run"));
    fprintf(stderr, "%s\n", text_to_terminal(line, safe, sizeof safe));
}

/* The runs listed are the command's own, oldest first, whichever jobs they belong to. */
static int list_own_runs(json_t *report, const json_t *newest_first)
{
    json_t *runs = json_array();
    if (json_object_set_new(report, "run_list", runs) != 0)
        return -1;
    json_integer_set(field_get(report, "run_list_left_out"), 0);
    for (size_t i = json_array_size(newest_first); i > 0; i--)
        if (json_array_append(runs, json_array_get(newest_first, i - 1)) != 0)
            return -1;
    return 0;
}

static int print_report(const struct invocation *invocation, json_t *report, const json_t *runs,
                        struct error *err)
{
    enum { HOTSPOT_ROWS = 10 };
    const bool is_text = invocation->format == FORMAT_TEXT;
    if (list_own_runs(report, runs) != 0)
        return error_set(err, "out of memory");
    if (sites_resolve(report, err) != 0)
        return -1;
    if (is_text) {
        drop_general_advice(report);
        fputc('\n', stderr);
    }
    if (view_print(stderr, view_find("summary", err), report, invocation->format,
                   TABLE_DEFAULT_ROWS, err) != 0)
        return -1;
    if (is_text && hotspots_print_any(stderr, report, HOTSPOT_ROWS) != 0)
        return error_set(err, "out of memory");
    if (is_text) {
        say_where(invocation, report);
        say_missing_ranks(invocation, runs);
    }
    return 0;
}

static json_t *ask_runs(struct source *source, const struct invocation *invocation,
                        struct error *err)
{
    const struct parameter ours[] = {{"invocation", invocation->id}, {"limit", "0"}, {0}};
    return source_ask(source, "/v1/jobs", ours, err).document;
}

/* Paths are sampled also in a traced run, so that need not be replayed again. */
static void add_costliest_path(struct source *source, const struct invocation *invocation,
                               json_t *report)
{
    const struct parameter ours[] = {
        {"invocation", invocation->id}, {"view", "paths"}, {"estimate", "1"}, {0}};
    json_t *answer = source_ask(source, "/v1/query", ours, &(struct error){""}).document;
    paths_add_costliest(report, answer);
    json_decref(answer);
}

static bool awaits_records(const struct invocation *invocation, const json_t *runs,
                           uint64_t waited_ns)
{
    const struct run_request *request = &invocation->request;
    const bool may_lack_nodes = json_array_size(runs) == 0 ? run_request_has_nodes(request)
                                                           : first_that(lacks_ranks, runs) != NULL;
    return (first_that(is_running, runs) && waited_ns < LAST_RECORD_NS) ||
           (may_lack_nodes && invocation->wait_status != 0 && waited_ns < FIRST_RECORD_NS);
}

/* Reads the folder until it has the end of our runs. `list` stays NULL if it has no results. */
static int read_folder(const struct invocation *invocation, struct source *source, json_t **list,
                       struct error *err)
{
    const struct collection *collection = &invocation->request.collection;
    const struct source_choice choice = {.from = collection->folder,
                                         .invocation = collection->launch.invocation};
    const uint64_t ended_ns = clock_ns(CLOCK_MONOTONIC);
    for (uint64_t gap_ns = FIRST_GAP_NS;; gap_ns += gap_ns < NS_PER_S / 4 ? gap_ns : 0) {
        const uint64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - ended_ns;
        const bool failed = !local_results_are_absent(choice.from) &&
                            (source_open(source, &choice, err) != EXIT_DONE ||
                             !(*list = ask_runs(source, invocation, err)));
        /* A file is empty for a moment, or for good if the folder is full. */
        if (failed ? waited_ns >= FIRST_RECORD_NS
                   : !awaits_records(invocation, field_get(*list, "jobs"), waited_ns))
            return failed ? -1 : 0;
        json_decref(*list);
        *list = NULL;
        source_close(source);
        nanosleep(&(struct timespec){.tv_nsec = (int64_t)gap_ns}, NULL);
    }
}

static int report_runs(struct source *source, const struct invocation *invocation, json_t **list,
                       struct error *err)
{
    const struct collection *collection = &invocation->request.collection;
    const json_t *unended = first_that(is_running, field_get(*list, "jobs"));
    if (unended && local_ranks_exist(collection->launch.invocation)) {
        log_line("%s has ended, but its ranks run on, so there is no report yet",
                 *invocation->request.command);
        say_where(invocation, unended);
        return 0;
    }
    if (unended) {
        json_decref(*list);
        *list = offline_give_up_on_nodes(source->offline, err) == 0
                    ? ask_runs(source, invocation, err)
                    : NULL;
    }
    const bool is_charted = invocation->format == FORMAT_TEXT && style_of(stderr).charts;
    const struct parameter ours[] = {
        {"invocation", invocation->id}, {"view", is_charted ? "summary,timeline" : NULL}, {0}};
    json_t *report = *list ? source_ask(source, "/v1/query", ours, err).document : NULL;
    const uint64_t runs = field_count(report, "runs") +
                          offline_runs_left_out(source->offline, field_text(report, "job"));
    json_integer_set(field_get(report, "runs"), (json_int_t)runs);
    const bool is_whole = report && hotspots_fetch(source, report, err) == 0;
    if (is_whole && invocation->format == FORMAT_TEXT && paths_explain_verdict(report))
        add_costliest_path(source, invocation, report);
    const int result =
        is_whole ? print_report(invocation, report, field_get(*list, "jobs"), err) : -1;
    json_decref(report);
    return result;
}

static void report(struct invocation *invocation)
{
    /* A closed pipe or a size limit must not replace the command's exit status. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* In one write, so that it is not mixed with another process's lines. */
    static char buffer[BUFSIZ];
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
    const struct collection *collection = &invocation->request.collection;
    struct error err;
    if (!invocation->said.full_folder && shared_folder_is_full(collection, &err)) {
        log_line("%s", err.text);
        invocation->said.full_folder = true;
    }
    struct source source = {0};
    json_t *list = NULL;
    if (read_folder(invocation, &source, &list, &err) != 0) {
        if (!invocation->said.full_folder)
            log_line("no report: %s", err.text);
    } else if (field_count(list, "total") == 0) {
        say_no_ranks(invocation);
    } else if (report_runs(&source, invocation, &list, &err) != 0) {
        log_line("no report: %s", err.text);
    }
    json_decref(list);
    source_close(&source);
}

/* `argv` starts at "run", and the command at argv[first]. */
static int run_and_report(struct invocation *invocation, char **argv, size_t argc, size_t first,
                          struct error *err)
{
    struct run_request *request = &invocation->request;
    char **words = calloc(argc + 2, sizeof *words);
    if (!words)
        return error_set(err, "out of memory");
    words[0] = program_invocation_name;
    memcpy(words + 1, argv, argc * sizeof *argv);
    request->words = words;
    request->command = words + 1 + first;
    request->line = launch_line_parse(request->command);
    int result = path_installed("bin/mpiwatch", request->launcher, err);
    if (result == 0 && shared_folder_open(&request->collection, err) != 0)
        result = shared_folder_lacks_room(errno) ? run_uncollected(request, err) : -1;
    if (result == 0)
        result = run_command(invocation, err);
    if (result == 0)
        report(invocation);
    free(request->prefixed);
    free(words);
    return result;
}

enum exit_status command_run(int argc, char **argv, struct error *err)
{
    struct invocation invocation = {0};
    struct collection *collection = &invocation.request.collection;
    collection_init(collection);
    const char *format_name = NULL;
    struct option_spec options[SETTING_COUNT + 2] = {[SETTING_COUNT] = format_option(&format_name)};
    memcpy(options, collection->options, SETTING_COUNT * sizeof *options);
    const struct command_spec spec = {
        .name = "aggctl run",
        .operands = "-- COMMAND [ARGUMENT...]",
        .about = "Runs a command, collects its MPI ranks into a folder, and prints the report on\n"
                 "standard error. The command keeps its streams, signals and exit status. Other\n"
                 "nodes must share the folder and this installation. Inside a script, their ranks\n"
                 "also need 'mpiwatch' before the program.",
        .example = "aggctl run -- mpirun -n 4 ./app\n"
                   "aggctl run --label ethernet -- mpirun -H node1,node2 ./app",
        .options = options,
        .runs_command = true,
    };
    enum exit_status status;
    const int first = options_parse(&spec, argc, argv, &status);
    if (first < 0)
        return status;
    if (first == argc) {
        error_describe(err, "give a command to run, as in 'aggctl run -- mpirun -n 4 ./app'");
        return EXIT_USAGE;
    }
    if (format_parse(format_name, &invocation.format, err) != 0 ||
        collection_check_command(argv + first, err) != 0 || collection_export(collection, err) != 0)
        return EXIT_USAGE;
    snprintf(invocation.id, sizeof invocation.id, "%016" PRIx64, collection_start_invocation());
    const bool ran = run_and_report(&invocation, argv, (size_t)argc, (size_t)first, err) == 0;
    collection_drop_empty_folder(collection);
    if (!ran)
        return EXIT_FAILED;
    child_end_alike(invocation.wait_status);
}
