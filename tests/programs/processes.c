/* A rank that starts other processes, ends abruptly, or finds its resources used up. */
#include "scenario.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static char *self;

static void exchanges(void)
{
    int out = 0, in;
    MPI_Sendrecv(&out, 1, MPI_INT, (rank + 1) % size, 0, &in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD,
                 MPI_STATUS_IGNORE);
}

/* Rank 0 sends 3 ints to each of 2 children. */
static void spawns(void)
{
    char *arguments[] = {"is_spawned", NULL};
    int out[3] = {0};
    MPI_Comm children;
    MPI_Comm_spawn(self, arguments, 2, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
    for (int child = 0; rank == 0 && child < 2; child++)
        MPI_Send(out, 3, MPI_INT, child, 0, children);
    MPI_Comm_disconnect(&children);
}

static void is_spawned(void)
{
    int in[3];
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    MPI_Recv(in, 3, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&parent);
}

/* One rank spawns another, which accesses its window in 20 epochs. */
static void shares_epochs_with_a_child(void)
{
    static int exposed;
    MPI_Comm other, both;
    MPI_Comm_get_parent(&other);
    const int is_child = other != MPI_COMM_NULL, peer = !is_child;
    if (!is_child)
        MPI_Comm_spawn(self, (char *[]){"shares_epochs_with_a_child", NULL}, 1, MPI_INFO_NULL, 0,
                       WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(other, is_child, &both);
    MPI_Win window;
    MPI_Group all, group;
    MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, both, &window);
    MPI_Comm_group(both, &all);
    MPI_Group_incl(all, 1, &peer, &group);
    for (int i = 0; i < 20 && is_child; i++) {
        sleep_ms(2);
        MPI_Win_start(group, 0, window);
        MPI_Put(&i, 1, MPI_INT, peer, 0, 1, MPI_INT, window);
        MPI_Win_complete(window);
    }
    for (int i = 0; i < 20 && !is_child; i++) {
        MPI_Win_post(group, 0, window);
        MPI_Win_wait(window);
    }
    MPI_Win_free(&window);
    MPI_Comm_free(&both);
    MPI_Comm_disconnect(&other);
}

/* 2 ranks, which meet again through a port. */
static void connects(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm both;
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("meeting", MPI_INFO_NULL, port);
        MPI_Barrier(WORLD);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &both);
        MPI_Send(port, 5, MPI_BYTE, 0, 0, both);
        MPI_Unpublish_name("meeting", MPI_INFO_NULL, port);
        MPI_Close_port(port);
    } else {
        MPI_Barrier(WORLD);
        MPI_Lookup_name("meeting", MPI_INFO_NULL, port);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &both);
        MPI_Recv(port, 5, MPI_BYTE, 0, 0, both, MPI_STATUS_IGNORE);
    }
    MPI_Comm_disconnect(&both);
}

#ifdef MPI_SESSION_NULL
/* 2 ranks, each a group of its own. */
static void joins_groups(void)
{
    MPI_Session session;
    MPI_Group whole, own, other;
    MPI_Comm both;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &whole);
    MPI_Group_incl(whole, 1, &rank, &own);
    MPI_Group_excl(whole, 1, &rank, &other);
    MPI_Intercomm_create_from_groups(own, 0, other, 0, "both", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                                     &both);
    MPI_Sendrecv_replace(&size, 1, MPI_INT, 0, 0, 0, 0, both, MPI_STATUS_IGNORE);
    MPI_Comm_free(&both);
    MPI_Group_free(&other);
    MPI_Group_free(&own);
    MPI_Group_free(&whole);
    MPI_Session_finalize(&session);
}
#endif

static void reap(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    exchanges();
}

/* Makes 4 exchanges. Each command fails if it has inherited the segment. */
static void runs_commands(void)
{
    char *command[] = {"sh", "-c", "! ls -l /proc/$$/fd | grep memfd:mpiwatch", NULL};
    CHECK(system(command[2]) == 0);
    exchanges();
    pid_t child;
    CHECK(posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0);
    reap(child);
    if ((child = vfork()) == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        execvp(command[0], command);
        _exit(EXIT_FAILURE);
    }
    reap(child);
    if ((child = fork()) == 0)
        _exit(EXIT_SUCCESS);
    reap(child);
}

/* The child stays until the file "go" exists. */
static void dies_before_its_child(void)
{
    exchanges();
    if (fork() == 0) {
        for (int i = 0; i < 6000 && access("go", F_OK) != 0; i++)
            sleep_ms(20);
    }
    _exit(EXIT_SUCCESS);
}

static void aborts(void)
{
    exchanges();
    MPI_Abort(WORLD, 7);
}

static void exits(void)
{
    exchanges();
    exit(EXIT_SUCCESS);
}

/* Long enough for the hook's work of once a second. */
static void uses_up_descriptors(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = 128;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    while (open("/dev/null", O_RDONLY) >= 0)
        continue;
    exchanges();
    sleep_ms(1100);
    exchanges();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(exchanges, MPI_THREAD_SINGLE),
        SCENARIO(spawns, MPI_THREAD_SINGLE),
        SCENARIO(shares_epochs_with_a_child, MPI_THREAD_SINGLE),
        SCENARIO(is_spawned, MPI_THREAD_SINGLE),
        SCENARIO(connects, MPI_THREAD_SINGLE),
#ifdef MPI_SESSION_NULL
        SCENARIO(joins_groups, MPI_THREAD_SINGLE),
#endif
        SCENARIO(runs_commands, MPI_THREAD_SINGLE),
        SCENARIO(dies_before_its_child, MPI_THREAD_SINGLE),
        SCENARIO(aborts, MPI_THREAD_SINGLE),
        SCENARIO(exits, MPI_THREAD_SINGLE),
        SCENARIO(uses_up_descriptors, MPI_THREAD_SINGLE),
        {0},
    };
    self = argv[0];
    return play(scenarios, argv[argc > 1]);
}
