#include "client/launcher/outcome.h"

#include "client/launch/placement.h"
#include "client/launch/shared_folder.h"
#include "client/launch/uncollected.h"
#include "common/log.h"
#include "common/text.h"
#include "common/units.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* In a very short run, another node's first write may come after our last. */
enum { OTHER_NODES_LOOKS = 10, OTHER_NODES_GAP_MS = 100 };

static uint64_t count_in(const char *variable, uint64_t fallback)
{
    const char *value = variable ? getenv(variable) : NULL;
    uint64_t count;
    struct error err;
    return value && units_parse_count(value, &count, &err) == 0 ? count : fallback;
}

bool outcome_speaks_for_launch(void)
{
    uint64_t rank;
    return !collection_is_rank(&rank) || rank == 0;
}

bool outcome_speaks_for_node(void)
{
    const struct placement *placement = placement_find();
    return !placement || count_in(placement->local_rank, 0) == 0;
}

static bool lacks_other_nodes(const struct collection *collection)
{
    const struct placement *placement = placement_find();
    if (!placement || collection_chooses_ranks() ||
        count_in(placement->size, 1) <=
            count_in(placement->local_size, placement->local_size ? UINT64_MAX : 1))
        return false;
    for (uint32_t look = 0; look < OTHER_NODES_LOOKS; look++) {
        if (shared_folder_has_other_nodes(collection))
            return false;
        nanosleep(&(struct timespec){.tv_nsec = OTHER_NODES_GAP_MS * NS_PER_MS}, NULL);
    }
    return true;
}

static void say_where(const struct collection *collection)
{
    char folder[PATH_MAX];
    char job[4 * SEGMENT_NAME_BYTES];
    text_to_shell_word(collection_short_folder(collection), folder, sizeof folder);
    if (lacks_other_nodes(collection))
        log_line("no other node has written to %s: it may not be shared between the nodes (choose "
                 "one that is with --dir), or their programs lack 'mpiwatch'",
                 folder);
    log_line("see the results with: aggctl query --from %s --job %s", folder,
             text_to_shell_word(collection->launch.job, job, sizeof job));
}

static uint64_t local_ranks(void)
{
    const struct placement *placement = placement_find();
    return placement ? count_in(placement->local_size, 1) : 1;
}

void outcome_say(const struct collection *collection, char *const command[], uint32_t ranks_seen,
                 const char *failure)
{
    /* Under `aggctl run`, aggctl prints what concerns the whole launch. */
    const bool for_launch = !collection->launch.invocation && outcome_speaks_for_launch();
    const bool for_node = failure && outcome_speaks_for_node();
    if (collection->launch.invocation && !for_node)
        return;
    const bool is_short = !collection_chooses_ranks() && ranks_seen < local_ranks();
    struct error cause;
    /* If other ranks were collected, they run another command, so only we can name the cause. */
    if (!failure && is_short && (for_launch || ranks_seen > 0) &&
        uncollected_find_cause(command, &cause)) {
        log_line("%s: %s", ranks_seen ? "a rank was not collected" : "nothing was collected",
                 cause.text);
        if (ranks_seen == 0)
            return;
    }
    if (!for_launch && !for_node)
        return;
    if ((failure || ranks_seen > 0) && shared_folder_is_full(collection, &cause)) {
        if (for_launch)
            log_line("%s", cause.text);
    } else if (failure) {
        log_line("the results in %s are incomplete: %s", collection_short_folder(collection),
                 failure);
    } else if (ranks_seen == 0 && !collection_chooses_ranks()) {
        log_line("%s started no MPI rank on this node, so nothing was collected; it must be linked "
                 "to Open MPI or MPICH, not reach it through dlopen or a layer such as "
                 "MPItrampoline, and get through MPI_Init",
                 *command);
    } else {
        say_where(collection);
    }
}

uint64_t outcome_count_memory_kills(void)
{
    static const char key[] = "oom_kill ";
    FILE *file = fopen("/proc/vmstat", "re");
    if (!file)
        return 0;
    uint64_t count = 0;
    for (char line[128]; fgets(line, sizeof line, file);)
        if (strncmp(line, key, strlen(key)) == 0)
            count = strtoull(line + strlen(key), NULL, 10);
    fclose(file);
    return count;
}

/* The count is of the whole node, so the victim may be another job's. A launcher outlives its rank,
 * and a wrapper script passes the signal on as a status. */
void outcome_say_memory_kills(const char *program, int wait_status, uint64_t before)
{
    uint64_t rank;
    const int signal_number =
        WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - 128;
    const bool may_be_hit = collection_is_rank(&rank) ? signal_number == SIGKILL : wait_status != 0;
    if (!may_be_hit || outcome_count_memory_kills() <= before)
        return;
    char node_name[256] = {0};
    gethostname(node_name, sizeof node_name - 1);
    log_line("while %s ran, the kernel of %s killed a process for lack of memory. Its log says "
             "which; if that was a rank, ask for more memory or put fewer ranks on a node",
             program, node_name);
}
