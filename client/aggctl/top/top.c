/* top.c - aggctl top: on the whole screen for a person, and as plain output for a script. */
#include "client/aggctl/command.h"
#include "client/aggctl/source/local_results.h"
#include "client/aggctl/text/format.h"
#include "client/aggctl/text/table.h"
#include "client/aggctl/top/live.h"
#include "common/clock.h"
#include "common/log.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define COUNT_NOT_GIVEN UINT64_MAX
#define SHORTEST_INTERVAL_NS (500 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (86400 * NS_PER_S)

struct top {
    struct fetch_target target;
    const char *format_name;
    uint64_t interval_ns, count, limit;

    enum format format;
    char folder[NAME_MAX + 2];
};

static int settle(struct top *top, char **operands, struct error *err)
{
    struct fetch_target *target = &top->target;
    for (; *operands; operands++)
        if (local_results_take_operand(*operands, &target->choice, &target->job, "all running jobs",
                                       err) != 0)
            return -1;
    if (!target->job && (target->run || target->node || target->program || target->ranks))
        return error_set(err, "--run, --ranks, --node and --program need a job; add --job ID");
    if (top->interval_ns < SHORTEST_INTERVAL_NS || top->interval_ns > LONGEST_INTERVAL_NS)
        return error_set(err, "--interval must be from 0.5s to 1d");
    if (target->job && !target->choice.from && !target->choice.server)
        target->choice.from = local_results_folder_of(target->job, top->folder);
    return format_parse(top->format_name, &top->format, err);
}

static void fall_back_on_local_results(struct top *top)
{
    struct source_choice *choice = &top->target.choice;
    if (choice->from)
        return;
    struct source source;
    struct error err;
    glob_t folders = local_results_folders();
    if (source_open(&source, choice, &err) == EXIT_DONE && folders.gl_pathc > 0 &&
        source_has_no_aggregator(&source, choice)) {
        snprintf(top->folder, sizeof top->folder, "%s", folders.gl_pathv[0]);
        choice->from = top->folder;
        log_line("no aggregator at unix:%s, so this is from %s", source.server.address.path,
                 top->folder);
    }
    source_close(&source);
    globfree(&folders);
}

static enum exit_status refresh(const struct top *top, struct screen *screen, uint64_t *took_ns,
                                struct error *err)
{
    const uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    const struct answer answer = fetch_now(&top->target, err);
    *took_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    if (!answer.document || screen_update(screen, answer.document) == 0)
        return answer.status;
    error_describe(err, "out of memory");
    return EXIT_FAILED;
}

static int print_text(const struct top *top, const struct screen *screen, bool is_first)
{
    const struct style style = style_of(stdout);
    const size_t total = json_array_size(screen->rows);
    const size_t count = top->limit && top->limit < total ? top->limit : total;
    fputs(is_first ? "" : "\n", stdout);
    if (screen_print_head(stdout, screen, &style, false) != 0)
        return -1;
    if (total > 0)
        printf("\n%s:\n", screen_extent(screen, count).text);
    return screen_print_rows(stdout, screen, &style, count, false);
}

static int print(const struct top *top, const struct screen *screen, bool is_first,
                 struct error *err)
{
    const json_t *notes = field_get(screen->document, "notes");
    if (top->format == FORMAT_TEXT && print_text(top, screen, is_first) != 0)
        return error_set(err, "out of memory");
    if (top->format == FORMAT_JSON && format_print_json_line(stdout, screen->document, err) != 0)
        return -1;
    if (top->format == FORMAT_CSV) {
        for (size_t i = 0; is_first && i < json_array_size(notes); i++)
            log_line("%s", value_show(json_array_get(notes, i), UNIT_TEXT).text);
        screen_print_csv(stdout, screen, is_first);
    }
    return fflush(stdout) == 0 ? 0 : error_set(err, "cannot write the output: %s", strerror(errno));
}

/* A failed refresh is logged once and counts towards --count. The last one decides the status. */
static enum exit_status print_each(const struct top *top, struct screen *screen, uint64_t took_ns,
                                   struct error *err)
{
    const uint64_t count = top->count == COUNT_NOT_GIVEN ? 1 : top->count;
    enum exit_status status = EXIT_DONE;
    for (uint64_t refreshes = 1;; refreshes++) {
        if (status == EXIT_DONE && print(top, screen, refreshes == 1, err) != 0)
            return EXIT_FAILED;
        if (refreshes == count)
            return status;
        const uint64_t pause_ns = rates_pause_ns(top->interval_ns, took_ns);
        nanosleep(&(struct timespec){(time_t)(pause_ns / NS_PER_S), (long)(pause_ns % NS_PER_S)},
                  NULL);
        const bool was_well = status == EXIT_DONE;
        status = refresh(top, screen, &took_ns, err);
        if (was_well && status != EXIT_DONE && refreshes + 1 != count)
            log_line("%s. Trying again", err->text);
    }
}

static enum exit_status watch(const struct top *top, struct error *err)
{
    const bool is_live = top->format == FORMAT_TEXT && top->count == COUNT_NOT_GIVEN &&
                         style_of(stdout).cursor && isatty(STDIN_FILENO);
    struct screen screen = {0};
    uint64_t took_ns;
    enum exit_status status = refresh(top, &screen, &took_ns, err);
    if (status == EXIT_DONE && !is_live)
        status = print_each(top, &screen, took_ns, err);
    else if (status == EXIT_DONE &&
             live_run(&screen, &top->target, top->interval_ns, took_ns, err) != 0)
        status = EXIT_FAILED;
    screen_release(&screen);
    return status;
}

enum exit_status command_top(int argc, char **argv, struct error *err)
{
    struct top top = {
        .interval_ns = 2 * NS_PER_S, .count = COUNT_NOT_GIVEN, .limit = TABLE_DEFAULT_ROWS};
    struct fetch_target *target = &top.target;
    const struct option_spec options[] = {
        {"job", OPTION_TEXT, &target->job, "ID", "show this job's ranks", 'j'},
        {"run", OPTION_TEXT, &target->run, "N", "which of its runs (default: the one running)", 0},
        {"ranks", OPTION_LIST, &target->ranks, "LIST", "only these ranks, such as 0-15,35", 0},
        {"node", OPTION_TEXT, &target->node, "HOST", "only the ranks on this node", 0},
        {"program", OPTION_TEXT, &target->program, "NAME", "only the ranks of this program", 0},
        {"user", OPTION_TEXT, &target->user, "NAME", "only this user's jobs", 'u'},
        {"interval", OPTION_DURATION, &top.interval_ns, "DURATION",
         "between refreshes (default 2s); longer if answers are slow", 0},
        {"count", OPTION_COUNT, &top.count, "N", "print N times, as plain output; 0 for ever", 'n'},
        {"limit", OPTION_COUNT, &top.limit, "N", "rows of plain text (default 50; 0 for all)", 0},
        format_option(&top.format_name),
        source_from_option(&target->choice),
        source_server_option(&target->choice),
        source_timeout_option(&target->choice),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl top",
        .operands = "[JOB | PATH]",
        .about =
            "Shows the running jobs, or what one job's ranks are doing, and keeps it fresh.\n"
            "Arrows move, Enter opens a job, Esc goes back, s sorts, r refreshes and q quits.\n"
            "Without a terminal, or as JSON or CSV, it prints once.",
        .example = "aggctl top\n"
                   "aggctl top --job 1234\n"
                   "aggctl top --job 1234 --count 0 --interval 1m --format csv",
        .options = options,
    };
    enum exit_status status;
    const int first = options_parse(&spec, argc, argv, &status);
    if (first < 0)
        return status;
    if (settle(&top, argv + first, err) != 0)
        return EXIT_USAGE;
    fall_back_on_local_results(&top);
    return watch(&top, err);
}
