/* Calls with known sites, sizes and communicators. A test finds a line by the comment on it. */
#include "scenario.h"

#include <dlfcn.h>
#include <unistd.h>

static char out[1024], in[4096];
static char **arguments;

static void exchange(int bytes, MPI_Comm comm)
{
    MPI_Request requests[2];
    MPI_Irecv(in, sizeof in, MPI_BYTE, 1 - rank, 0, comm, &requests[0]); /* post */
    MPI_Isend(out, bytes, MPI_BYTE, 1 - rank, 0, comm, &requests[1]);
    CHECK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) == MPI_SUCCESS);
}

static void start_persistent(void)
{
    MPI_Request requests[2];
    MPI_Recv_init(in, sizeof in, MPI_BYTE, 1 - rank, 0, WORLD, &requests[0]);
    MPI_Send_init(out, rank ? 300 : 20, MPI_BYTE, 1 - rank, 0, WORLD, &requests[1]);
    for (int i = 0; i < 3; i++) {
        MPI_Startall(2, requests); /* start */
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

/* On two ranks. */
static void sites_and_sizes(void)
{
    static const int sizes[] = {0, 1, 7, 8, 8, 1024};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        exchange(sizes[i], WORLD);
    start_persistent();
    for (int i = 0; i < 5; i++)
        MPI_Allreduce(out, in, 4, MPI_INT, MPI_SUM, WORLD); /* often */
    MPI_Pcontrol(5);
    MPI_Allreduce(out, in, 100, MPI_INT, MPI_SUM, WORLD); /* once */
    exchange(8, WORLD);
    MPI_Pcontrol(-5);
}

static void meet(MPI_Comm comm, const char *name, int times)
{
    if (comm == MPI_COMM_NULL)
        return;
    for (int i = 0; i < times; i++)
        MPI_Barrier(comm);
    if (name)
        MPI_Comm_set_name(comm, name);
}

static MPI_Comm of_the_first_two(void)
{
    MPI_Group world, pair;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){0, 1}, &pair);
    if (rank < 2)
        MPI_Comm_create_group(WORLD, pair, 0, &comm);
    return comm;
}

/* On three ranks. Each has a number of barriers of its own. */
static void communicators(void)
{
    MPI_Comm pair = of_the_first_two(), side, some, copy, late, bridge, merged;
    MPI_Request request;
    MPI_Comm_split(WORLD, rank % 2, 0, &side);
    MPI_Comm_split(WORLD, rank ? 0 : MPI_UNDEFINED, 0, &some);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_set_name(copy, "named early");
    MPI_Comm_idup(WORLD, &late, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Intercomm_create(side, 0, WORLD, 1 - rank % 2, 0, &bridge);
    MPI_Intercomm_merge(bridge, rank % 2, &merged);
    meet(pair, "pair", 1);
    meet(side, rank % 2 ? "odd" : "even", 2);
    meet(some, "some", 3);
    meet(copy, NULL, 4);
    meet(late, NULL, 5);
    meet(bridge, "bridge", 6);
    meet(merged, "merged", 7);
    if (rank == 2)
        meet(MPI_COMM_SELF, NULL, 8);
    if (rank < 2)
        exchange(10, pair);
    MPI_Comm_free(&copy);
    MPI_Comm_dup(WORLD, &copy);
    meet(copy, "reused handle", 9);
}

static void churn(void)
{
    for (int i = 0; i < 10000; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Barrier(comm);
        MPI_Comm_free(&comm);
    }
}

#define FOUR_TIMES(call) (call, call, call, call)

/* 1,024 sites of 5 sizes fill the table. Then rank 0 waits at one more. */
static void late_and_costly(void)
{
    for (int bytes = 1; bytes <= 16; bytes *= 2)
        FOUR_TIMES(FOUR_TIMES(
            FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(MPI_Bcast(out, bytes, MPI_BYTE, 0, MPI_COMM_SELF))))));
    for (int i = 0; i < 50; i++) {
        sleep_ms(rank == 1 ? 10 : 0);
        MPI_Barrier(WORLD); /* late and costly */
    }
}

/* The short-lived ones fill the tables of communicators and of calls. Then rank 0 waits on two
 * more, on the second in a call that does not name it. */
static void late_communicators(void)
{
    MPI_Comm comm, posted;
    for (int i = 0; i < 600; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        for (int bytes = 1; bytes <= 128; bytes *= 2)
            MPI_Bcast(out, bytes, MPI_BYTE, 0, comm);
        MPI_Comm_free(&comm);
    }
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_dup(WORLD, &posted);
    MPI_Comm_set_name(comm, "blocking");
    MPI_Comm_set_name(posted, "posted");
    for (int i = 0; i < 30; i++) {
        sleep_ms(rank == 1 ? 5 : 0);
        MPI_Barrier(comm);
    }
    for (int i = 0; i < 30; i++) {
        sleep_ms(rank == 1 ? 5 : 0);
        exchange(8, posted);
    }
}

/* Each argument is a library. Rank 0 waits in the last. */
static void late_module(void)
{
    for (char **path = &arguments[2]; *path; path++) {
        int (*plugin_meet)(void) = (int (*)(void))dlsym(dlopen(*path, RTLD_NOW), "plugin_meet");
        CHECK(plugin_meet != NULL);
        for (int i = 0; i < (path[1] ? 1 : 30); i++) {
            sleep_ms(rank == 1 && !path[1] ? 10 : 0);
            plugin_meet();
        }
    }
}

static void plugins(void)
{
    for (int copy = 1; copy <= 2; copy++) {
        void *plugin = dlopen(arguments[1 + copy], RTLD_NOW);
        CHECK(plugin != NULL);
        /* A site that is new has the hook look for unloads at once. */
        if (copy == 2)
            MPI_Bcast(out, 1, MPI_BYTE, 0, WORLD);
        for (int i = 0; i < copy; i++)
            ((int (*)(void))dlsym(plugin, "plugin_meet"))();
        dlclose(plugin);
    }
}

static void release_the_others(MPI_Comm reversed)
{
    while (access("release", F_OK) != 0)
        sleep_ms(20);
    for (int other = 0; other < 3; other++)
        MPI_Send(out, 1, MPI_BYTE, other, 0, reversed);
}

/* On four ranks, until a file appears. World rank 0 is the last of the communicator. */
static void stuck(void)
{
    MPI_Comm reversed;
    MPI_Request request;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "reversed");
    if (rank == 0) {
        release_the_others(reversed);
    } else if (rank == 1) {
        MPI_Recv(in, 1, MPI_BYTE, 3, 0, reversed, MPI_STATUS_IGNORE); /* receive */
    } else if (rank == 2) {
        MPI_Irecv(in, 1, MPI_BYTE, 3, 0, reversed, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* wait */
    } else {
        MPI_Irecv(in, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, reversed, &request);
        for (int done = 0; !done;)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* spin */
    }
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(sites_and_sizes, MPI_THREAD_SINGLE),
        SCENARIO(communicators, MPI_THREAD_SINGLE),
        SCENARIO(churn, MPI_THREAD_SINGLE),
        SCENARIO(plugins, MPI_THREAD_MULTIPLE),
        SCENARIO(stuck, MPI_THREAD_SINGLE),
        SCENARIO(late_and_costly, MPI_THREAD_SINGLE),
        SCENARIO(late_communicators, MPI_THREAD_SINGLE),
        SCENARIO(late_module, MPI_THREAD_SINGLE),
        {0},
    };
    arguments = argv;
    return play(scenarios, argv[argc > 1]);
}
