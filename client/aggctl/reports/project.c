/* project.c - aggctl project: ask how long a run would take after some changes. */
#include "aggregatord/analysis/projection/what_if.h"
#include "client/aggctl/command.h"
#include "client/aggctl/reports/speedups.h"
#include "client/aggctl/source/run_choice.h"
#include "client/aggctl/text/field.h"
#include "client/aggctl/views/hotspots.h"
#include "client/aggctl/views/projection.h"

#include <stdlib.h>

struct query {
    struct run_choice wanted;
    struct what_if_request changes;
    struct option_texts typed_speedups;
    struct speedups speedups;
};

/* Checked here too, so that wrong usage is told before a folder is read. */
static int check_changes(struct query *query, struct error *err)
{
    if (speedups_parse(&query->speedups, &query->typed_speedups, err) != 0)
        return -1;
    query->changes.speedup = query->speedups.of_all;
    query->changes.parts = query->speedups.count ? "" : NULL; /* until the samples are read */
    struct what_if changes;
    return what_if_parse(&changes, &query->changes, err);
}

static enum exit_status show_projection(struct source *source, const struct query *query,
                                        struct error *err)
{
    const struct parameter parameters[] = {
        {"job", query->wanted.job},
        {"run", query->wanted.run},
        {"balanced", query->changes.balanced ? "1" : NULL},
        {"ignore_mpi", query->changes.ignores_mpi ? "1" : NULL},
        {"speedup", query->changes.speedup},
        {"parts", query->changes.parts},
        {"ranks", query->changes.ranks},
        {0},
    };
    struct answer answer = source_ask(source, "/v1/project", parameters, err);
    if (answer.document && (speedups_explain(&query->speedups, answer.document, err) != 0 ||
                            projection_print(stdout, answer.document, query->changes.ignores_mpi,
                                             query->wanted.format, err) != 0))
        answer.status = EXIT_FAILED;
    json_decref(answer.document);
    return answer.status;
}

/* The second request names the run of the first, since a newer one may have begun. */
static enum exit_status project_samples(struct source *source, struct query query, json_t *samples,
                                        struct error *err)
{
    char *parts = hotspots_resolve(samples, true, err) == 0
                      ? speedups_to_parts(&query.speedups, samples, err)
                      : NULL;
    const struct shown run = field_show(samples, "run", UNIT_NUMBER);
    query.wanted.job = field_text(samples, "job");
    query.wanted.run = run.text;
    query.changes.parts = parts;
    const enum exit_status status = parts ? show_projection(source, &query, err) : EXIT_FAILED;
    free(parts);
    return status;
}

static enum exit_status project(struct source *source, const struct query *query, struct error *err)
{
    if (query->speedups.count == 0)
        return show_projection(source, query, err);
    struct run_choice wanted = query->wanted;
    wanted.ranks = query->changes.ranks; /* an answer has room for only so many ranks' samples */
    struct answer samples = run_choice_ask(&wanted, source, "hotspots", err);
    if (samples.document)
        samples.status = project_samples(source, *query, samples.document, err);
    json_decref(samples.document);
    return samples.status;
}

enum exit_status command_project(int argc, char **argv, struct error *err)
{
    struct query query = {0};
    const struct option_spec options[] = {
        RUN_CHOICE_RUN_OPTIONS(query.wanted),
        {"balanced", OPTION_FLAG, &query.changes.balanced, NULL,
         "spread each program's work evenly over its ranks", 0},
        {"ignore-mpi", OPTION_FLAG, &query.changes.ignores_mpi, NULL,
         "leave out all time in MPI, waiting included", 0},
        {"speedup", OPTION_TEXTS, &query.typed_speedups, "[FUNCTION=]X",
         "make all compute, or a function with its callees,\nX times as fast; may be repeated", 0},
        {"ranks", OPTION_LIST, &query.changes.ranks, "LIST",
         "change only these ranks, such as 0-15,35", 0},
        RUN_CHOICE_LAST_OPTIONS(query.wanted),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl project",
        .operands = "[JOB | PATH]",
        .about = "Says how long a run would take after some changes, which can be combined, and "
                 "what that\nassumes. It looks at every rank, since speeding one up makes another "
                 "the slowest.",
        .example = "aggctl project 1234 --balanced\n"
                   "aggctl project 1234 --speedup 4 --ranks 0-15\n"
                   "aggctl project 1234 --speedup PairLJCut::compute=10 --ignore-mpi",
        .options = options,
    };
    enum exit_status status;
    const int first = options_parse(&spec, argc, argv, &status);
    if (first < 0)
        return status;
    if (run_choice_settle(&query.wanted, argv + first, err) != 0 || check_changes(&query, err) != 0)
        return EXIT_USAGE;
    struct source source;
    status = run_choice_open(&query.wanted, &source, err);
    if (status == EXIT_DONE)
        status = project(&source, &query, err);
    source_close(&source);
    return status;
}
