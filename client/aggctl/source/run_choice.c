#include "client/aggctl/source/run_choice.h"

#include "client/aggctl/source/local_results.h"
#include "client/aggctl/text/field.h"
#include "client/launch/scheduler.h"
#include "common/log.h"

#include <string.h>

int run_choice_settle(struct run_choice *wanted, char **operands, struct error *err)
{
    for (; *operands; operands++)
        if (local_results_take_operand(*operands, &wanted->choice, &wanted->job, "the latest job",
                                       err) != 0)
            return -1;
    struct scheduler_job scheduled;
    if (scheduler_identify(&scheduled) && !wanted->job) {
        /* The id that ranks started here would report, which differs in a job array. */
        launch_identify(&wanted->allocation);
        wanted->job = wanted->allocation.job;
        wanted->job_is_implied = true;
    }
    /* $SLURM_JOB_ID is not the name of an array task's folder. */
    const bool is_own = wanted->job && strcmp(wanted->job, scheduled.batch.raw_job) == 0;
    if (wanted->job && !wanted->choice.from && !wanted->choice.server)
        wanted->choice.from =
            local_results_folder_of(is_own ? scheduled.id : wanted->job, wanted->job_folder);
    return format_parse_in(wanted->formats, wanted->format_name, &wanted->format, err);
}

static bool lacks_job(struct source *source, const char *job)
{
    struct error err;
    const struct parameter parameters[] = {{"job", job}, {"limit", "1"}, {0}};
    json_t *list = source_ask(source, "/v1/jobs", parameters, &err).document;
    const bool lacks = field_count(list, "total") == 0;
    json_decref(list);
    return lacks;
}

/* A folder is named after one of a job's ids, so only its contents tell of the others. */
static enum exit_status open_latest_local(struct source *source, const struct run_choice *wanted,
                                          struct error *err)
{
    const struct address configured = source->server.address;
    glob_t folders = local_results_folders();
    enum exit_status status = EXIT_FAILED;
    const bool any_job = !wanted->job || wanted->job_is_implied;
    for (size_t i = 0; status != EXIT_DONE && i < folders.gl_pathc; i++) {
        status = source_turn_to(source, &(struct source_choice){.from = folders.gl_pathv[i]}, err);
        if (status == EXIT_DONE && !any_job && lacks_job(source, wanted->job))
            status = EXIT_FAILED;
        if (status == EXIT_DONE)
            log_line("no aggregator at unix:%s, so this is from %s", configured.path,
                     folders.gl_pathv[i]);
    }
    if (status != EXIT_DONE) {
        source_close(source);
        error_describe(err, "no results%s%s in this folder, and no aggregator at unix:%s; %s",
                       any_job ? "" : " of job ", any_job ? "" : wanted->job, configured.path,
                       folders.gl_pathc && !any_job
                           ? "'aggctl jobs' lists the jobs here"
                           : "say where they are with --from PATH or --server unix:PATH");
    }
    globfree(&folders);
    return status;
}

enum exit_status run_choice_open(struct run_choice *wanted, struct source *source,
                                 struct error *err)
{
    enum exit_status status = source_open(source, &wanted->choice, err);
    if (status == EXIT_DONE && source_has_no_aggregator(source, &wanted->choice))
        status = open_latest_local(source, wanted, err);
    /* Results on disk are often older than the allocation that the user happens to be in. */
    if (status == EXIT_DONE && wanted->job_is_implied && source->offline &&
        lacks_job(source, wanted->job))
        wanted->job = NULL;
    return status;
}

struct answer run_choice_ask(const struct run_choice *wanted, struct source *source,
                             const char *view, struct error *err)
{
    const struct parameter parameters[] = {
        {"job", wanted->job},
        {"run", wanted->run},
        {"view", view},
        {"ranks", wanted->ranks},
        {"node", wanted->node},
        {"program", wanted->program},
        {"region", wanted->region},
        {"estimate", wanted->estimate ? "1" : NULL},
        {0},
    };
    return source_ask(source, "/v1/query", parameters, err);
}
