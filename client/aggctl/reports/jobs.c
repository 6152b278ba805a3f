/* jobs.c - aggctl jobs: the runs of a site, of one path, or of the results folders right here. */
#include "client/aggctl/command.h"
#include "client/aggctl/source/local_results.h"
#include "client/aggctl/source/source.h"
#include "client/aggctl/text/choice.h"
#include "client/aggctl/text/csv.h"
#include "client/aggctl/text/format.h"
#include "client/aggctl/views/columns.h"
#include "client/aggctl/views/losses.h"
#include "common/bisect.h"
#include "common/log.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define LIMIT_NOT_GIVEN UINT64_MAX

/* The orders of /v1/jobs, for joining the lists of several folders. */
static const struct order {
    const char *name;
    const char *key;
    double direction;
} orders[] = {
    {"start", "started_unix_s", -1}, {"wall", "wall_s", -1},         {"ranks", "world_size", -1},
    {"mpi", "mpi_pct", -1},          {"balance", "load_balance", 1},
};

struct listing {
    struct source_choice choice;
    const char *job, *user, *since, *state;
    const char *array_task, *job_name, *account, *partition;
    const char *by, *order_name, *format_name;
    uint64_t limit;
    bool shows_scheduler;

    const struct order *order; /* NULL with --by, whose keys the source checks */
    enum format format;
    char job_folder[NAME_MAX + 1];
};

static int check_options(struct listing *listing, char **operands, struct error *err)
{
    if (*operands && (operands[1] || listing->choice.from))
        return error_set(err, "give one path to results; see 'aggctl jobs --help'");
    if (*operands)
        listing->choice.from = *operands;
    if (listing->job && !listing->choice.from && !listing->choice.server)
        listing->choice.from = local_results_folder_of(listing->job, listing->job_folder);
    if (listing->by && listing->shows_scheduler)
        return error_set(err, "--scheduler is for the list of runs; leave it out with --by");
    if (!listing->by)
        listing->order = CHOICE_FIND(orders, "sort key",
                                     listing->order_name ? listing->order_name : "start", err);
    if ((!listing->by && !listing->order) ||
        format_parse(listing->format_name, &listing->format, err) != 0)
        return -1;
    if (listing->limit == LIMIT_NOT_GIVEN)
        listing->limit = listing->format == FORMAT_TEXT ? TABLE_DEFAULT_ROWS : 0;
    return 0;
}

static struct answer ask(struct source *source, const struct listing *listing, struct error *err)
{
    char limit[24];
    snprintf(limit, sizeof limit, "%" PRIu64, listing->limit);
    const struct parameter parameters[] = {
        {"job", listing->job},
        {"user", listing->user},
        {"since", listing->since},
        {"state", listing->state},
        {"array_task", listing->array_task},
        {"job_name", listing->job_name},
        {"account", listing->account},
        {"partition", listing->partition},
        {"by", listing->by},
        {"sort", listing->order ? listing->order->name : listing->order_name},
        {"limit", limit},
        {0},
    };
    return source_ask(source, listing->by ? "/v1/losses" : "/v1/jobs", parameters, err);
}

static double place_of(const json_t *row, const struct order *order)
{
    const json_t *value = field_get(row, order->key);
    return value ? order->direction * json_number_value(value) : INFINITY;
}

/* After its equals. */
static size_t position_for(const json_t *row, const json_t *rows, const struct order *order)
{
    const double place = place_of(row, order);
    return BISECT(i, 0, json_array_size(rows), place_of(json_array_get(rows, i), order) <= place);
}

/* Both lists are in order, and `list` stays so. */
static int join(json_t *list, const json_t *other, const struct listing *listing)
{
    json_t *rows = field_get(list, "jobs");
    const json_t *more = field_get(other, "jobs");
    for (size_t i = 0; i < json_array_size(more); i++) {
        json_t *row = json_array_get(more, i);
        if (json_array_insert(rows, position_for(row, rows, listing->order), row) != 0)
            return -1;
    }
    while (listing->limit && json_array_size(rows) > listing->limit)
        json_array_remove(rows, json_array_size(rows) - 1);
    const uint64_t total = field_count(list, "total") + field_count(other, "total");
    return json_integer_set(field_get(list, "total"), (json_int_t)total);
}

/* A folder that cannot be read does not hide the others. */
static void add_folder(struct answer *all, struct source *source, const char *folder,
                       const struct listing *listing, struct error *err)
{
    if (source_turn_to(source, &(struct source_choice){.from = folder}, err) != EXIT_DONE) {
        log_line("%s", err->text);
        return;
    }
    const struct answer one = ask(source, listing, err);
    all->status = one.status;
    if (one.document && !all->document)
        all->document = json_incref(one.document);
    else if (one.document && join(all->document, one.document, listing) != 0) {
        error_describe(err, "out of memory");
        all->status = EXIT_FAILED;
    }
    json_decref(one.document);
}

static struct answer ask_nearby(const char *site, const struct listing *listing, struct error *err)
{
    struct answer all = {.status = EXIT_DONE};
    if (listing->by) {
        error_describe(err,
                       "no aggregator at unix:%s; name one results folder, or 'aggctl import' "
                       "several into a database and name that",
                       site);
        return (struct answer){.status = EXIT_FAILED};
    }
    struct source source = {0};
    glob_t folders = local_results_folders();
    for (size_t i = 0; all.status == EXIT_DONE && i < folders.gl_pathc; i++)
        add_folder(&all, &source, folders.gl_pathv[i], listing, err);
    source_close(&source);
    globfree(&folders);
    if (all.status == EXIT_DONE && all.document)
        log_line("no aggregator at unix:%s, so these are from ./mpiwatch-*/", site);
    else if (all.status == EXIT_DONE) {
        error_describe(err,
                       "no results in this folder, and no aggregator at unix:%s; say where they "
                       "are with --from PATH or --server unix:PATH",
                       site);
        all.status = EXIT_FAILED;
    }
    return all;
}

static int print(json_t *list, const struct listing *listing, struct error *err)
{
    if (listing->by)
        return losses_print(stdout, list, listing->format, err);
    if (listing->format == FORMAT_JSON)
        return format_print_json(stdout, list, err);
    const struct table table = {.columns =
                                    listing->shows_scheduler ? scheduler_columns : job_columns,
                                .rows = field_get(list, "jobs")};
    if (listing->format == FORMAT_CSV)
        csv_print(stdout, job_columns, table.rows);
    else if (json_array_size(table.rows) > 0)
        table_print_remainder(stdout, table_print(stdout, &table), field_count(list, "total"));
    else if (listing->job || listing->user || listing->since || listing->state ||
             listing->array_task || listing->job_name || listing->account || listing->partition)
        puts("No run matches.");
    else
        puts("No runs yet. To collect one: mpirun -n 4 mpiwatch ./app");
    return 0;
}

enum exit_status command_jobs(int argc, char **argv, struct error *err)
{
    struct listing listing = {.limit = LIMIT_NOT_GIVEN};
    const struct option_spec options[] = {
        {"by", OPTION_TEXT, &listing.by, "GROUP", "job, user, account or application", 0},
        {"job", OPTION_TEXT, &listing.job, "ID", "only the runs of this job, array or ID.STEP",
         'j'},
        {"user", OPTION_TEXT, &listing.user, "NAME", "only this user's", 'u'},
        {"array-task", OPTION_TEXT, &listing.array_task, "N", "only this task of an array", 0},
        {"job-name", OPTION_TEXT, &listing.job_name, "NAME", "only jobs of this name", 0},
        {"account", OPTION_TEXT, &listing.account, "NAME", "only this account's", 'A'},
        {"partition", OPTION_TEXT, &listing.partition, "NAME",
         "only those in this partition or queue", 0},
        {"since", OPTION_TEXT, &listing.since, "DURATION",
         "only those of the last 12h, 7d and so on", 0},
        {"state", OPTION_TEXT, &listing.state, "STATE", "running, finished, aborted or lost", 0},
        {"sort", OPTION_TEXT, &listing.order_name, "KEY",
         "start (default, newest first); wall, ranks, mpi (largest first);\nbalance (worst first). "
         "With --by: lost (default), mpi, imbalance",
         0},
        {"limit", OPTION_COUNT, &listing.limit, "N",
         "at most N rows; 0 for all (default: 50 in text, else all)", 0},
        {"scheduler", OPTION_FLAG, &listing.shows_scheduler, NULL,
         "in text, show each job's name, account and partition", 0},
        format_option(&listing.format_name),
        source_from_option(&listing.choice),
        source_server_option(&listing.choice),
        source_timeout_option(&listing.choice),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl jobs",
        .operands = "[PATH]",
        .about =
            "Lists runs: the site's, or where there is no aggregator, those in ./mpiwatch-*/.\n"
            "With --by, sums those that have ended, and ranks by core-hours lost to MPI and "
            "imbalance.",
        .example = "aggctl jobs --since 7d --sort balance\n"
                   "aggctl jobs --since 30d --by account",
        .options = options,
    };
    enum exit_status status;
    const int first = options_parse(&spec, argc, argv, &status);
    if (first < 0)
        return status;
    if (check_options(&listing, argv + first, err) != 0)
        return EXIT_USAGE;
    struct source source;
    struct answer answer = {.status = source_open(&source, &listing.choice, err)};
    if (answer.status == EXIT_DONE)
        answer = source_has_no_aggregator(&source, &listing.choice)
                     ? ask_nearby(source.server.address.path, &listing, err)
                     : ask(&source, &listing, err);
    if (answer.status == EXIT_DONE && print(answer.document, &listing, err) != 0)
        answer.status = EXIT_FAILED;
    json_decref(answer.document);
    source_close(&source);
    return answer.status;
}
