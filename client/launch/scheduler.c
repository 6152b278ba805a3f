#include "client/launch/scheduler.h"

#include "client/launch/ancestors.h"
#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void copy_start(char out[SEGMENT_NAME_BYTES], const char *text, size_t length)
{
    char copy[SEGMENT_NAME_BYTES] = {0};
    const char *trimmed =
        text_trim(memcpy(copy, text, length < sizeof copy ? length : sizeof copy - 1));
    memcpy(out, trimmed, strlen(trimmed) + 1);
}

static void copy(char out[SEGMENT_NAME_BYTES], const char *text)
{
    copy_start(out, text, strlen(text));
}

/* Whose environment is read: an ancestor's process id, or this. */
enum { OURS };

/* False if the variable is unset or blank. */
static bool take_from(pid_t process, char out[SEGMENT_NAME_BYTES], const char *variable)
{
    char theirs[SEGMENT_NAME_BYTES];
    const char *value = variable && process == OURS ? getenv(variable) : NULL;
    if (variable && process != OURS && ancestor_variable(process, variable, theirs, sizeof theirs))
        value = theirs;
    copy(out, value ? value : "");
    return *out != '\0';
}

static bool take(char out[SEGMENT_NAME_BYTES], const char *variable)
{
    return take_from(OURS, out, variable);
}

static bool holds(pid_t process, const char *variable, const char *expected)
{
    char value[SEGMENT_NAME_BYTES];
    return take_from(process, value, variable) && strcmp(value, expected) == 0;
}

/* LSF gives 0 outside an array, and Grid Engine "undefined". */
static void take_task_from_one(struct segment_batch *batch, const char *variable)
{
    if (take(batch->array_task, variable) && (*batch->array_task < '1' || *batch->array_task > '9'))
        *batch->array_task = '\0';
}

static void join_id(struct scheduler_job *job, const char *before_task, const char *after_task)
{
    const struct segment_batch *batch = &job->batch;
    if (!*batch->array_task ||
        snprintf(job->id, sizeof job->id, "%s%s%s%s", batch->base_job, before_task,
                 batch->array_task, after_task) >= (int)sizeof job->id)
        copy(job->id, batch->raw_job);
}

/* Slurm leaves a task's variables to the jobs that it submits. Our TaskProlog notes whose they are,
 * as ARRAY_TASK=RAW_ID. */
static bool task_is_inherited(const struct segment_batch *batch)
{
    const char *note = getenv("MPIWATCH_ARRAY_TASK");
    char task[2 * SEGMENT_NAME_BYTES + 1];
    const size_t length =
        (size_t)snprintf(task, sizeof task, "%s_%s=", batch->base_job, batch->array_task);
    return note && strncmp(note, task, length) == 0 && strcmp(note + length, batch->raw_job) != 0;
}

/* Flux hides Slurm's variables from all that it runs, but its outermost broker has them. */
static bool find_slurm(pid_t *process, char raw_job[SEGMENT_NAME_BYTES])
{
    static const char *const broker[] = {"flux-broker", NULL};
    *process = OURS;
    while (!take_from(*process, raw_job, "SLURM_JOB_ID"))
        if (!getenv("FLUX_URI") ||
            !(*process = ancestor_find(*process == OURS ? getpid() : *process, broker)))
            return false;
    return true;
}

/* Every component of a heterogeneous job is given the id of the first. */
static bool read_slurm(struct scheduler_job *job)
{
    struct segment_batch *batch = &job->batch;
    pid_t process;
    if (!find_slurm(&process, batch->raw_job))
        return false;
    if (!take_from(process, batch->base_job, "SLURM_ARRAY_JOB_ID") ||
        !take_from(process, batch->array_task, "SLURM_ARRAY_TASK_ID") || task_is_inherited(batch)) {
        copy(batch->base_job, batch->raw_job);
        *batch->array_task = '\0';
    }
    join_id(job, "_", "");
    if (holds(process, "SLURM_STEP_ID", "4294967290")) /* SLURM_INTERACTIVE_STEP in slurm.h */
        copy(batch->step, "interactive");
    else if (!take_from(process, batch->step, "SLURM_STEP_ID") &&
             holds(process, "ENVIRONMENT", "BATCH"))
        copy(batch->step, "batch");
    char count[SEGMENT_NAME_BYTES];
    take_from(process, count, "SLURM_RESTART_COUNT");
    job->restart = (uint32_t)strtoull(count, NULL, 10);
    take_from(process, batch->job_name, "SLURM_JOB_NAME");
    take_from(process, batch->account, "SLURM_JOB_ACCOUNT");
    take_from(process, batch->partition, "SLURM_JOB_PARTITION");
    return true;
}

/* Of 1234[7].server.example.org, qstat leaves out the domain. */
static bool read_pbs(struct scheduler_job *job)
{
    struct segment_batch *batch = &job->batch;
    if (!take(batch->raw_job, "PBS_JOBID"))
        return false;
    const char *id = batch->raw_job;
    const char *server = strchrnul(id, '.');
    const char *domain = *server ? strchrnul(server + 1, '.') : server;
    const char *task = strchr(id, '[');
    copy_start(job->id, id, (size_t)(domain - id));
    copy_start(batch->base_job, id, strcspn(id, "[."));
    if (task)
        copy_start(batch->array_task, task + 1, strcspn(task + 1, "]"));
    return true;
}

static bool read_lsf(struct scheduler_job *job)
{
    struct segment_batch *batch = &job->batch;
    if (!take(batch->raw_job, "LSB_JOBID"))
        return false;
    copy(batch->base_job, batch->raw_job);
    take_task_from_one(batch, "LSB_JOBINDEX");
    join_id(job, "[", "]");
    return true;
}

/* Many programs set JOB_ID, and a login shell has SGE_ROOT. */
static bool read_grid_engine(struct scheduler_job *job)
{
    struct segment_batch *batch = &job->batch;
    if (!getenv("SGE_JOB_SPOOL_DIR") || !take(batch->raw_job, "JOB_ID"))
        return false;
    copy(batch->base_job, batch->raw_job);
    take_task_from_one(batch, "SGE_TASK_ID");
    join_id(job, ".", "");
    return true;
}

/* A batch job is a Flux of its own, whose ids recur in the next one. So the outermost id is the
 * job, and the innermost its step. */
static bool read_flux(struct scheduler_job *job)
{
    struct segment_batch *batch = &job->batch;
    const char *path = getenv("FLUX_JOB_ID_PATH");
    if (path && *path == '/')
        copy_start(job->id, path + 1, strcspn(path + 1, "/"));
    if (!*job->id && !take(job->id, "FLUX_ENCLOSING_ID") && !take(job->id, "FLUX_JOB_ID"))
        return false;
    copy(batch->raw_job, job->id);
    copy(batch->base_job, job->id);
    if (!holds(OURS, "FLUX_JOB_ID", job->id))
        take(batch->step, "FLUX_JOB_ID");
    return true;
}

/* Flux can run inside any of the others. */
static const struct scheduler {
    bool (*read_ids)(struct scheduler_job *job);
    const char *job_name, *account, *partition;
} schedulers[] = {
    {read_pbs, "PBS_JOBNAME", "PBS_ACCOUNT", "PBS_QUEUE"},
    {read_lsf, "LSB_JOBNAME", "LSB_PROJECT_NAME", "LSB_QUEUE"},
    {read_grid_engine, "JOB_NAME", "SGE_ACCOUNT", "QUEUE"},
    {read_flux, NULL, NULL, NULL},
};

bool scheduler_identify(struct scheduler_job *job)
{
    *job = (struct scheduler_job){0};
    if (read_slurm(job)) /* first, since it can imitate PBS */
        return true;
    for (size_t i = 0; i < sizeof schedulers / sizeof *schedulers; i++) {
        if (!schedulers[i].read_ids(job))
            continue;
        take(job->batch.job_name, schedulers[i].job_name);
        take(job->batch.account, schedulers[i].account);
        take(job->batch.partition, schedulers[i].partition);
        return true;
    }
    return false;
}
