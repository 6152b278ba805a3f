#include "client/aggctl/source/run_choice.h"

#include "client/aggctl/source/local_results.h"
#include "client/aggctl/text/field.h"
#include "client/launch/scheduler.h"
#include "common/log.h"

#include <string.h>

int inquiry_settle(struct inquiry *inquiry, char **operands, struct error *err)
{
    for (; *operands; operands++)
        if (local_results_take_operand(*operands, &inquiry->choice, &inquiry->job, "the latest job",
                                       err) != 0)
            return -1;
    struct scheduler_job scheduled;
    if (scheduler_identify(&scheduled) && !inquiry->job) {
        /* The id that ranks started here would report, which differs in a job array. */
        launch_identify(&inquiry->allocation);
        inquiry->job = inquiry->allocation.job;
        inquiry->job_is_implied = true;
    }
    /* $SLURM_JOB_ID is not the name of an array task's folder. */
    const bool is_own = inquiry->job && strcmp(inquiry->job, scheduled.batch.raw_job) == 0;
    if (inquiry->job && !inquiry->choice.from && !inquiry->choice.server)
        inquiry->choice.from =
            nearby_folder_of(is_own ? scheduled.id : inquiry->job, inquiry->job_folder);
    return format_parse(inquiry->format_name, &inquiry->format, err);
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
static enum exit_status open_latest_local(struct source *source, const struct inquiry *inquiry,
                                          struct error *err)
{
    const struct address configured = source->server.address;
    glob_t folders = nearby_folders();
    enum exit_status status = EXIT_FAILED;
    const bool any_job = !inquiry->job || inquiry->job_is_implied;
    for (size_t i = 0; status != EXIT_DONE && i < folders.gl_pathc; i++) {
        status = source_open(source, &(struct source_choice){.from = folders.gl_pathv[i]}, err);
        if (status == EXIT_DONE && !any_job && lacks_job(source, inquiry->job)) {
            source_close(source);
            status = EXIT_FAILED;
        }
        if (status == EXIT_DONE)
            log_line("no aggregator at unix:%s, so this is from %s", configured.path,
                     folders.gl_pathv[i]);
    }
    if (status != EXIT_DONE)
        error_describe(err, "no results%s%s in this folder, and no aggregator at unix:%s; %s",
                       any_job ? "" : " of job ", any_job ? "" : inquiry->job, configured.path,
                       folders.gl_pathc && !any_job
                           ? "'aggctl jobs' lists the jobs here"
                           : "say where they are with --from PATH or --server unix:PATH");
    globfree(&folders);
    return status;
}

enum exit_status inquiry_open(struct inquiry *inquiry, struct source *source, struct error *err)
{
    enum exit_status status = source_open(source, &inquiry->choice, err);
    if (status == EXIT_DONE && source_is_missing_site(source, &inquiry->choice))
        status = open_latest_local(source, inquiry, err);
    /* Results on disk are often older than the allocation that the user happens to be in. */
    if (status == EXIT_DONE && inquiry->job_is_implied && source->offline &&
        lacks_job(source, inquiry->job))
        inquiry->job = NULL;
    return status;
}

struct answer inquiry_ask(const struct inquiry *inquiry, struct source *source, const char *view,
                          struct error *err)
{
    const struct parameter parameters[] = {
        {"job", inquiry->job},
        {"run", inquiry->run},
        {"view", view},
        {"ranks", inquiry->ranks},
        {"node", inquiry->node},
        {"program", inquiry->program},
        {"region", inquiry->region},
        {0},
    };
    return source_ask(source, "/v1/query", parameters, err);
}
