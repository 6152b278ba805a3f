#include "client/aggctl/run/local_ranks.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* SLURM_PROCID does not mark a rank, since a batch script has it too. */
static bool marks_rank(const char *entry)
{
    static const char *const marks[] = {
        "OMPI_COMM_WORLD_RANK=", "PMI_RANK=",    "PMIX_RANK=",    "PMI_ID=",
        "FLUX_TASK_RANK=",       "PALS_RANKID=", "SLURM_STEP_ID="};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (strncmp(entry, marks[i], strlen(marks[i])) == 0)
            return true;
    return false;
}

static bool is_our_rank(const char *process, const char *our_entry)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%s/environ", process);
    FILE *environment = fopen(path, "re");
    if (!environment)
        return false;
    bool is_ours = false;
    bool is_rank = false;
    char *entry = NULL;
    for (size_t size = 0; getdelim(&entry, &size, '\0', environment) > 0;) {
        is_ours |= strcmp(entry, our_entry) == 0;
        is_rank |= marks_rank(entry);
    }
    free(entry);
    fclose(environment);
    return is_ours && is_rank;
}

/* The agent's abstract socket belongs to a network namespace. 0 for another user's process. */
static ino_t network_of(const char *process)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%s/ns/net", process);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

bool local_ranks_exist(uint64_t invocation)
{
    char our_entry[64];
    snprintf(our_entry, sizeof our_entry, "MPIWATCH_INVOCATION=%016" PRIx64, invocation);
    const ino_t network = network_of("self");
    DIR *processes = opendir("/proc");
    if (!processes)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(processes));)
        found = isdigit((unsigned char)*entry->d_name) && network_of(entry->d_name) == network &&
                is_our_rank(entry->d_name, our_entry);
    closedir(processes);
    return found;
}
