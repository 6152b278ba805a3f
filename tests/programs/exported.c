/* For the exports of a trace. It prints every message that it sends. A test finds a line by the
 * comment on it, so those calls must not be tail calls. */
#include "scenario.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { LATE_MS = 200 };

static char out[1 << 16], in[4][1 << 16];

static int next(void)
{
    return (rank + 1) % size;
}

static int previous(void)
{
    return (rank + size - 1) % size;
}

static void note_sent(int to, int tag, int bytes)
{
    char line[64];
    const int length = snprintf(line, sizeof line, "sent %d %d %d %d\n", rank, to, tag, bytes);
    CHECK(write(STDOUT_FILENO, line, (size_t)length) == length);
}

/* Rank 0 waits for rank 1. */
static void late_sender(void)
{
    MPI_Barrier(WORLD);
    if (rank == 0)
        MPI_Recv(in, 9999, MPI_CHAR, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE); /* late */
    if (rank == 1) {
        sleep_ms(LATE_MS);
        MPI_Send(out, 1234, MPI_CHAR, 0, 1, WORLD);
        note_sent(0, 1, 1234);
    }
    MPI_Barrier(WORLD);
}

static void requests(void)
{
    MPI_Request all[6];
    for (int i = 0; i < 3; i++) {
        MPI_Irecv(in[i], sizeof out, MPI_CHAR, previous(), 10 + i, WORLD, &all[i]);
        MPI_Isend(out, 1 << (8 * i), MPI_CHAR, next(), 10 + i, WORLD, &all[3 + i]);
        note_sent(next(), 10 + i, 1 << (8 * i));
    }
    MPI_Waitall(6, all, MPI_STATUSES_IGNORE);

    MPI_Recv_init(in, 50, MPI_CHAR, next(), 20, WORLD, &all[0]);
    MPI_Send_init(out, 40 + rank, MPI_CHAR, previous(), 20, WORLD, &all[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, all);
        note_sent(previous(), 20, 40 + rank);
        for (int done = 0; !done;)
            MPI_Testall(2, all, &done, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&all[0]);
    MPI_Request_free(&all[1]);

    MPI_Irecv(in, 1, MPI_CHAR, previous(), 99, WORLD, &all[0]);
    MPI_Cancel(&all[0]);
    MPI_Wait(&all[0], MPI_STATUS_IGNORE);
    MPI_Send(out, 5, MPI_CHAR, MPI_PROC_NULL, 0, WORLD);
    MPI_Sendrecv(out, 7, MPI_CHAR, rank, 30, in, 7, MPI_CHAR, rank, 30, WORLD, MPI_STATUS_IGNORE);
    note_sent(rank, 30, 7);
}

/* Its rank 0 is the last world rank, and world rank 0 is not in it. */
static void reversed(void)
{
    MPI_Comm few;
    MPI_Comm_split(WORLD, rank ? 1 : MPI_UNDEFINED, -rank, &few);
    if (rank == 0)
        return;
    MPI_Comm_set_name(few, "</script>\"few\\\t\xff");
    if (rank == size - 1) {
        MPI_Ssend(out, 77, MPI_CHAR, 1, 40, few);
        note_sent(size - 2, 40, 77);
    } else if (rank == size - 2) {
        MPI_Recv(in, 77, MPI_CHAR, 0, 40, few, MPI_STATUS_IGNORE);
    }
    MPI_Bcast(in, 100, MPI_CHAR, 0, few);
    MPI_Comm_free(&few);
}

static void one_sided(void)
{
    MPI_Win window;
    MPI_Group world, origin, target;
    char *memory;
    MPI_Win_allocate(256, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 24, MPI_CHAR, next(), 0, 24, MPI_CHAR, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, previous(), 0, window);
    MPI_Get(in, 16, MPI_CHAR, previous(), 0, 16, MPI_CHAR, window);
    MPI_Win_unlock(previous(), window);
    MPI_Barrier(WORLD);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, (int[]){previous()}, &origin);
    MPI_Group_incl(world, 1, (int[]){next()}, &target);
    MPI_Win_post(origin, 0, window);
    MPI_Win_start(target, 0, window);
    MPI_Accumulate(out, 2, MPI_INT, next(), 0, 2, MPI_INT, MPI_SUM, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Win_free(&window);
}

static void *helper(void *unused)
{
    MPI_Sendrecv(out, 3, MPI_CHAR, next(), 50, in[3], 3, MPI_CHAR, previous(), 50, WORLD,
                 MPI_STATUS_IGNORE);
    note_sent(next(), 50, 3);
    return unused;
}

/* On three ranks or more. */
static void everything(void)
{
    late_sender();
    requests();
    reversed();
    one_sided();
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, helper, NULL) == 0 && pthread_join(thread, NULL) == 0);
    MPI_Request request;
    MPI_Iallreduce(out, in, 4, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Pcontrol(0);
    MPI_Barrier(WORLD);
    sleep_ms(50);
    MPI_Pcontrol(1);
    MPI_Barrier(WORLD);
}

/* Rank 1 is killed while rank 0 waits for its fourth message. */
static void dies(void)
{
    for (int tag = 0; rank == 0; tag++)
        MPI_Recv(in, 8, MPI_CHAR, 1, tag, WORLD, MPI_STATUS_IGNORE); /* awaits */
    for (int tag = 0; tag < 3; tag++)
        MPI_Ssend(out, 8, MPI_CHAR, 0, tag, WORLD); /* sends */
    sleep_ms(LATE_MS);
    raise(SIGKILL);
}

/* Until there is a file named "stop". */
static void goes_on(void)
{
    for (int stops = 0; !stops; sleep_ms(2)) {
        MPI_Sendrecv(out, 64, MPI_CHAR, next(), 6, in, 64, MPI_CHAR, previous(), 6, WORLD,
                     MPI_STATUS_IGNORE);
        stops = access("stop", F_OK) == 0;
        MPI_Bcast(&stops, 1, MPI_INT, 0, WORLD);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(everything, MPI_THREAD_SERIALIZED),
        SCENARIO(dies, MPI_THREAD_SINGLE),
        SCENARIO(goes_on, MPI_THREAD_SINGLE),
        {0},
    };
    return play(scenarios, argv[argc > 1]);
}
