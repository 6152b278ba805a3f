/* traced.c - scenarios whose events tests/system/hook/test_trace.py knows. All are for two ranks.
 */
#include "scenario.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static int out[8], in[8];

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        sleep_ms(5);
}

static void make_file(const char *name)
{
    FILE *file = fopen(name, "w");
    CHECK(file && fclose(file) == 0);
}

static void one_sided(MPI_Comm reversed)
{
    MPI_Win window;
    MPI_Group all, other;
    int *memory;
    MPI_Win_allocate(sizeof in, 1, MPI_INFO_NULL, reversed, &memory, &window);
    MPI_Comm_group(reversed, &all);
    MPI_Group_incl(all, 1, &rank, &other);
    MPI_Win_fence(0, window);
    MPI_Put(out, 2, MPI_INT, rank, 0, 2, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_post(other, 0, window);
    MPI_Win_start(other, 0, window);
    MPI_Get(in, 3, MPI_INT, rank, 0, 3, MPI_INT, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    MPI_Win_flush(rank, window);
    MPI_Win_unlock(rank, window);
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void neighbours(void)
{
    MPI_Comm line;
    MPI_Cart_create(WORLD, 1, &size, &(int){0}, 0, &line);
    MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, line);
}

static void files(void)
{
    MPI_File file;
    MPI_Request request;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, (MPI_Offset)sizeof out * rank, out, 8, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, (MPI_Offset)sizeof out * rank, in, 5, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void kinds(void)
{
    MPI_Comm reversed; /* in it, a rank's world rank names the other */
    MPI_Request request;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Ibcast(out, 1, MPI_INT, 0, reversed, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    one_sided(reversed);
    neighbours();
    files();
    MPI_Comm_set_errhandler(reversed, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(out, 1, MPI_INT, size, 0, reversed) != MPI_SUCCESS);
}

static void recent(void)
{
#if MPI_VERSION >= 4
    MPI_Request request;
    MPI_Isendrecv(out, 2, MPI_INT, 1 - rank, 5 + rank, in, 2, MPI_INT, 1 - rank, 6 - rank, WORLD,
                  &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == 0)
        MPI_Psend_init(out, 2, 4, MPI_INT, 1, 7, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(in, 2, 4, MPI_INT, 0, 7, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0)
        MPI_Pready_range(0, 1, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    MPI_Bcast_init(out, 3, MPI_INT, 1, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    puts("has MPI 4");
#endif
}

static void communicators(void)
{
    for (int i = 0; i < 600; i++) {
        MPI_Comm reversed;
        MPI_Request request;
        MPI_Comm_split(WORLD, 0, -rank, &reversed);
        MPI_Irecv(in, 8, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &request);
        MPI_Send(out, 1, MPI_INT, rank, i, reversed);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(reversed);
        MPI_Comm_free(&reversed);
    }
}

static void spin(void)
{
    MPI_Request request;
    long polls = 0;
    if (rank == 1) {
        sleep_ms(200);
        MPI_Send(out, 1, MPI_INT, 0, 3, WORLD);
        return;
    }
    MPI_Irecv(in, 1, MPI_INT, 1, 3, WORLD, &request);
    for (int done = 0; !done; polls++)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    printf("%ld\n", polls);
}

static void *exchange_on_own_tag(void *tag)
{
    int received;
    for (int i = 0; i < 20; i++) {
        MPI_Request requests[2];
        MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, *(int *)tag, WORLD, &requests[0]);
        MPI_Isend(out, 1, MPI_INT, 1 - rank, *(int *)tag, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t others[3];
    int tags[] = {0, 1, 2};
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&others[i], NULL, exchange_on_own_tag, &tags[i]) == 0);
    for (int i = 0; i < 3; i++)
        pthread_join(others[i], NULL);
}

/* Each has its number as its tag. */
static void send_to_nobody(int from, int until)
{
    for (int i = from; i < until; i++)
        MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, i % 30000, WORLD);
}

static void paused(void)
{
    MPI_Sendrecv(out, 1, MPI_INT, 1 - rank, 1, in, 1, MPI_INT, 1 - rank, 1, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Pcontrol(0);
    MPI_Sendrecv(out, 1, MPI_INT, 1 - rank, 1, in, 1, MPI_INT, 1 - rank, 1, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    sleep_ms(50);
    MPI_Pcontrol(1);
    MPI_Sendrecv(out, 1, MPI_INT, 1 - rank, 1, in, 1, MPI_INT, 1 - rank, 1, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void many(void)
{
    send_to_nobody(0, 40000);
}

/* The test stops the agent meanwhile. */
static void flood(void)
{
    make_file("started");
    await_file("go");
    send_to_nobody(0, 140000);
    MPI_Barrier(WORLD);
    make_file("flooded");
}

/* Rank 1 is killed outside MPI, while rank 0 waits for it. */
static void killed(void)
{
    send_to_nobody(0, 20000);
    if (rank == 0) {
        make_file("waiting");
        MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    }
    await_file("waiting");
    sleep_ms(200);
    raise(SIGKILL);
}

static void deadlock(void)
{
    MPI_Request request;
    MPI_Barrier(WORLD);
    ualarm(500000, 0);
    if (rank == 0)
        MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void hang(void)
{
    send_to_nobody(0, 10);
    if (rank == 1)
        await_file("go");
    MPI_Barrier(WORLD);
    send_to_nobody(10, 20);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(kinds, MPI_THREAD_SINGLE),         SCENARIO(recent, MPI_THREAD_SINGLE),
        SCENARIO(communicators, MPI_THREAD_SINGLE), SCENARIO(spin, MPI_THREAD_SINGLE),
        SCENARIO(threads, MPI_THREAD_MULTIPLE),     SCENARIO(paused, MPI_THREAD_SINGLE),
        SCENARIO(many, MPI_THREAD_SINGLE),          SCENARIO(flood, MPI_THREAD_SINGLE),
        SCENARIO(killed, MPI_THREAD_SINGLE),        SCENARIO(hang, MPI_THREAD_SINGLE),
        SCENARIO(deadlock, MPI_THREAD_SINGLE),      {0}};
    return play(scenarios, argc > 1 ? argv[1] : NULL);
}
