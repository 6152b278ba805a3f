#include "client/launch/launch.h"

#include "client/launch/ancestors.h"
#include "client/launch/pmi_socket.h"
#include "client/launch/scheduler.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool copy_trimmed(char out[SEGMENT_NAME_BYTES], const char *value)
{
    char copy[SEGMENT_NAME_BYTES];
    if (!value || strlen(value) >= sizeof copy)
        return false;
    const char *trimmed = text_trim(memcpy(copy, value, strlen(value) + 1));
    memcpy(out, trimmed, strlen(trimmed) + 1);
    return *out != '\0';
}

static const char *argument_after(const char *arguments, size_t length, const char *option)
{
    for (const char *word = arguments; word < arguments + length; word += strlen(word) + 1)
        if (strcmp(word, option) == 0)
            return word + strlen(word) + 1;
    return NULL;
}

/* A launcher's `session` may spawn several worlds. */
struct launch_names {
    uint64_t session;
    uint64_t world;
};

/* Hydra exports no name, but all of its proxies are told where to call back. A proxy keeps the
 * --pgid of its first world, and in MPICH 4.2 it starts later ones too. */
static bool name_from_proxy(pid_t pid, struct launch_names *names)
{
    char arguments[2048];
    const size_t length = ancestor_arguments(pid, arguments, sizeof arguments);
    const char *address = argument_after(arguments, length, "--control-port");
    if (!address)
        return false;
    names->session = text_hash(TEXT_HASH_START, address);
    names->world = text_hash(names->session, variable("PMI_SPAWNED") ? "spawned" : "0");
    return true;
}

/* Intel's Hydra does export a launch id, and its proxies' arguments have none. */
static bool name_from_intel_hydra(struct launch_names *names)
{
    const char *uuid = variable("I_MPI_HYDRA_UUID"), *group = variable("HYDRA_BSTRAP_PGID");
    if (!uuid)
        return false;
    names->session = text_hash(TEXT_HASH_START, uuid);
    names->world = text_hash(names->session, group ? group : "");
    return true;
}

static const char *const hydra_proxy[] = {"hydra_pmi_proxy", NULL};
static const char *const flux_shell[] = {"flux-shell", NULL};

/* Flux has a PMI_FD too, and Hydra may have started Flux. */
static bool name_from_hydra(struct launch_names *names)
{
    if (!variable("PMI_FD") && !variable("PMI_PORT"))
        return false;
    const pid_t proxy = ancestor_find(getpid(), hydra_proxy);
    const pid_t shell = ancestor_find(getpid(), flux_shell);
    if (shell && ancestor_find(shell, hydra_proxy) == proxy)
        return false;
    return (proxy && name_from_proxy(proxy, names)) || name_from_intel_hydra(names);
}

/* Open MPI 4 makes its namespaces from 16 bits of a process id, but adds a random key. Open MPI 5
 * numbers the worlds of a launcher: "prterun-HOST-PID@2". */
static bool name_from_pmix(struct launch_names *names)
{
    const char *space = variable("PMIX_NAMESPACE");
    if (!space)
        return false;
    const char *key = variable("OMPI_MCA_orte_precondition_transports");
    char launcher[256];
    snprintf(launcher, sizeof launcher, "%.*s", (int)strcspn(space, "@"), space);
    names->session = text_hash(TEXT_HASH_START, key && !strchr(space, '@') ? key : launcher);
    names->world = text_hash(names->session, space);
    return true;
}

/* Each of these is the same in all ranks of a launch, but may not be unique to it: Slurm on a Cray
 * sets PMI_JOBID to the job alone, and Flux may pass on those of the step that started it. */
static const char *const launch_variables[] = {"PMI_JOBID", "PALS_APID", "FLUX_JOB_ID", NULL};
static const char *const step_variables[] = {"SLURM_STEP_ID", NULL};

static bool name_from_variables(const char *const variables[], struct launch_names *names)
{
    uint64_t hash = TEXT_HASH_START;
    for (const char *const *name = variables; *name; name++)
        if (variable(*name))
            hash = text_hash(text_hash(hash, *name), variable(*name));
    if (hash != TEXT_HASH_START)
        names->session = names->world = hash;
    return hash != TEXT_HASH_START;
}

static uint64_t parent_name(void)
{
    char node_name[256] = {0};
    gethostname(node_name, sizeof node_name - 1);
    return text_hash(TEXT_HASH_START ^ (uint64_t)getppid(), node_name);
}

/* A derived job id starts with a letter, so that it is never a scheduler's number. */
static void derive_job(struct launch *launch, uint64_t name)
{
    snprintf(launch->job, sizeof launch->job, "r%07" PRIx64, (name ^ name >> 32) & 0xfffffff);
    launch->job_derived = true;
}

void launch_identify(struct launch *launch)
{
    /* Innermost first: a launcher's ranks also inherit the variables of the step around it. */
    struct launch_names names = {0};
    const bool named = name_from_hydra(&names) || name_from_pmix(&names) ||
                       name_from_variables(launch_variables, &names) ||
                       name_from_variables(step_variables, &names);
    struct scheduler_job scheduled;
    scheduler_identify(&scheduled);
    const char *invocation = variable("MPIWATCH_INVOCATION");
    *launch = (struct launch){
        .batch = scheduled.batch,
        .restart = scheduled.restart,
        .key = names.world,
        .guessed = !named,
        .invocation = invocation ? strtoull(invocation, NULL, 16) : 0,
    };
    if (!copy_trimmed(launch->job, variable("MPIWATCH_JOB")) &&
        !copy_trimmed(launch->job, scheduled.id))
        derive_job(launch, named ? names.session : parent_name());
}

void launch_ask_world(struct launch *launch)
{
    struct launch_names names;
    char world[256];
    const pid_t proxy = variable("PMI_SPAWNED") ? ancestor_find(getpid(), hydra_proxy) : 0;
    if (proxy && name_from_proxy(proxy, &names) && names.world == launch->key &&
        pmi_socket_ask_world(proxy, world, sizeof world))
        launch->key = text_hash(names.session, world);
}

void launch_make_single(struct launch *launch, uint64_t entropy)
{
    if (launch->job_derived && launch->guessed)
        derive_job(launch, entropy);
    launch->key = entropy;
    launch->guessed = false;
}
