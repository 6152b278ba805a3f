#include "client/aggctl/run/missing_advice.h"

#include "client/launch/scheduler.h"
#include "client/launch/shared_folder.h"
#include "client/launch/uncollected.h"
#include "common/log.h"
#include "common/text.h"
#include "common/units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool run_request_is_prefixed(const struct run_request *request)
{
    return request->line.understood && (request->line.bare_count == 0 || request->prefixed);
}

static bool environment_gives_nodes(void)
{
    static const char *const host_files[] = {"OMPI_MCA_orte_default_hostfile",
                                             "PRTE_MCA_prte_default_hostfile", "HYDRA_HOST_FILE",
                                             "I_MPI_HYDRA_HOST_FILE"};
    for (size_t i = 0; i < sizeof host_files / sizeof *host_files; i++)
        if (getenv(host_files[i]))
            return true;
    /* The shell of salloc is not on the job's node. */
    const char *nodes = getenv("SLURMD_NODENAME") ? getenv("SLURM_JOB_NUM_NODES") : NULL;
    struct scheduler_job job;
    return scheduler_identify(&job) && !(nodes && strcmp(nodes, "1") == 0);
}

bool run_request_has_nodes(const struct run_request *request)
{
    return request->line.names_nodes || (request->line.understood && environment_gives_nodes());
}

static bool advise_found_cause(const struct run_request *request, const char *fact)
{
    struct error cause;
    const bool found =
        uncollected_find_cause(request->prefixed ? request->prefixed : request->command, &cause);
    if (found)
        log_line("%s: %s", fact, cause.text);
    return found;
}

static void advise_folder(const struct run_request *request, const char *fact)
{
    const char *folder = collection_short_folder(&request->collection);
    const char *installed =
        request->prefixed ? ". They need mpiwatch installed there too, as " : "";
    const char *launcher = request->prefixed ? request->launcher : "";
    if (shared_folder_has_other_nodes(&request->collection))
        log_line("%s. Every program has 'mpiwatch', so check that all nodes share %s and can "
                 "write to it, and that none sets MPIWATCH_DISABLE%s%s",
                 fact, folder, installed, launcher);
    else
        log_line("%s. No other node has written to %s: it may not be shared between the nodes; "
                 "choose one that is with --dir%s%s",
                 fact, folder, installed, launcher);
}

static void advise_prefix(const struct run_request *request, const char *fact)
{
    char *corrected = launch_line_correct(request->words, request->command, request->launcher);
    char launcher[PATH_MAX];
    text_to_shell_word(request->launcher, launcher, sizeof launcher);
    const char *need = "Ranks on other nodes need 'mpiwatch' before the program, installed there "
                       "too, and a results folder that all nodes share";
    if (corrected) {
        log_line("%s. %s. Run:", fact, need);
        /* Not through log_line, which cuts a long text short. */
        fprintf(stderr, "    %s\n", corrected);
    } else {
        log_line("%s. %s. The pattern is: mpirun OPTIONS %s PROGRAM ARGUMENTS", fact, need,
                 launcher);
    }
    free(corrected);
}

static void advise_likely_cause(const struct run_request *request, const char *fact)
{
    if (request->line.understood && !run_request_has_nodes(request))
        log_line("%s. The others ran without the hook: see whether something on their way "
                 "replaces LD_PRELOAD or sets MPIWATCH_DISABLE. If the launcher has a list of "
                 "hosts of its own, put %s before the program",
                 fact, request->launcher);
    else if (run_request_is_prefixed(request))
        advise_folder(request, fact);
    else
        advise_prefix(request, fact);
}

void missing_advice_give(const struct run_request *request, const char *fact)
{
    if (!advise_found_cause(request, fact))
        advise_likely_cause(request, fact);
}

void missing_advice_for_some(const struct run_request *request, uint64_t seen, uint64_t expected,
                             bool aborted_at_once)
{
    char fact[128];
    snprintf(fact, sizeof fact, "only %s of %s ranks have reported", units_count(seen).text,
             units_count(expected).text);
    if (advise_found_cause(request, fact))
        return;
    if (aborted_at_once)
        log_line("%s: the run aborted at once, before the others were through MPI_Init", fact);
    else
        advise_likely_cause(request, fact);
}

void missing_advice_for_all(const struct run_request *request)
{
    if (advise_found_cause(request, "no rank was collected, so there is no report"))
        return;
    if (run_request_has_nodes(request))
        advise_likely_cause(request, "there is no report: no rank got through MPI_Init, or none "
                                     "could be collected");
    else
        log_line("%s started no MPI rank, so there is no report: it may not use MPI, end before "
                 "MPI_Init returns, or reach MPI through dlopen or a layer such as MPItrampoline%s",
                 *request->command,
                 request->line.understood
                     ? ""
                     : ". Ranks on other nodes need 'mpiwatch' before the program");
}
