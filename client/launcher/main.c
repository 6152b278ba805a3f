/* main.c - mpiwatch, the prefix before a program. Only wrong usage keeps the program from running:
 * on any other failure it runs uncollected. */
#include "client/launch/child.h"
#include "client/launch/job_link.h"
#include "client/launch/shared_folder.h"
#include "client/launcher/outcome.h"
#include "client/launcher/preload.h"
#include "client/launcher/private_agent.h"
#include "common/log.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void run_uncollected(char *const command[], const struct error *err, bool speaks)
{
    if (speaks)
        log_line("%s. Running %s without collecting", err->text, command[0]);
    child_become(command);
}

static _Noreturn void run_with_private_agent(struct collection *collection, char *const command[])
{
    struct error err;
    int wait_status;
    if (shared_folder_open(collection, &err) != 0) {
        job_link_remove(&collection->launch);
        run_uncollected(command, &err, outcome_speaks_for_launch());
    }
    const uint64_t memory_kills = outcome_count_memory_kills();
    const int hold = private_agent_hold(collection, &err);
    if (hold < 0 || preload_hook(&err) != 0 || child_run(command, &wait_status, &err) != 0) {
        job_link_remove(&collection->launch);
        collection_drop_empty_folder(collection);
        run_uncollected(command, &err, outcome_speaks_for_node());
    }
    job_link_remove(&collection->launch);
    outcome_say_memory_kills(*command, wait_status, memory_kills);
    struct offer_reply reply = {0};
    const char *failure = private_agent_release(hold, &reply, &err) != 0 ? err.text : NULL;
    if (failure || !child_never_ran(wait_status))
        outcome_say(collection, command, reply.ranks_seen, failure);
    if (reply.ranks_seen == 0 && !collection_chooses_ranks())
        collection_drop_empty_folder(collection);
    /* The destructors of other preloaded tools are for the rank, and may fail without MPI. */
    if (WIFEXITED(wait_status))
        _exit(WEXITSTATUS(wait_status));
    child_end_alike(wait_status);
}

int main(int argc, char **argv)
{
    struct collection collection;
    collection_init(&collection);
    const struct command_spec spec = {
        .name = "mpiwatch",
        .operands = "[--] PROGRAM [ARGUMENT...]",
        .about = "Runs one rank of an MPI program and collects its MPI time and bytes.\n"
                 "It uses the node's agent. Where there is none, or with --dir, the results\n"
                 "go to a folder. Each option is also a variable: --job is MPIWATCH_JOB.",
        .example = "mpirun -n 200 mpiwatch ./ocean : -n 120 mpiwatch ./air\n"
                   "aggctl query",
        .options = collection.options,
        .runs_command = true,
    };
    enum exit_status status;
    const int first = options_parse(&spec, argc, argv, &status);
    if (first < 0)
        return (int)status;
    struct error err = {"no program was given"};
    if (first == argc || collection_check_command(argv + first, &err) != 0 ||
        collection_export(&collection, &err) != 0) {
        log_line("%s; see 'mpiwatch --help'", err.text);
        return EXIT_USAGE;
    }
    char *const *command = argv + first;
    if (collection_is_disabled())
        child_become(command);
    const char *folder = getenv("MPIWATCH_DIR");
    if ((folder && *folder) || !site_agent_listens())
        run_with_private_agent(&collection, command);
    if (preload_hook(&err) != 0)
        run_uncollected(command, &err, outcome_speaks_for_node());
    child_become(command);
}
