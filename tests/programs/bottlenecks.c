/* MPI programs that are each slow for one reason. known.c has the imbalances.
 * A second argument is a sleep before MPI_Init, in milliseconds. */
#include "scenario.h"

#include <fcntl.h>
#include <unistd.h>

enum { BLOCK_BYTES = 8 << 20, BURST = 200 };

#define SLOW_S 0.4

static _Alignas(4096) char block[BLOCK_BYTES];

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int is_before(double end_s)
{
    return seconds_on(CLOCK_MONOTONIC) < end_s;
}

/* The same work for every rank, which takes longer where they share a CPU. */
static void compute(void)
{
    const double end_s = seconds_on(CLOCK_THREAD_CPUTIME_ID) + SLOW_S / 2;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end_s)
        continue;
    MPI_Barrier(WORLD);
}

/* Past the page cache, so that it waits for the disk and hardly needs a core. */
static void write_file(void)
{
    if (rank == 0) {
        const int fd = open("bottlenecks.out", O_WRONLY | O_CREAT | O_SYNC | O_DIRECT, 0600);
        for (const double end_s = seconds_on(CLOCK_MONOTONIC) + SLOW_S; is_before(end_s);)
            CHECK(pwrite(fd, block, sizeof block, 0) > 0);
        CHECK(close(fd) == 0);
    }
    MPI_Barrier(WORLD);
}

static void write_through_mpi(void)
{
    if (rank == 0) {
        MPI_File file;
        CHECK(MPI_File_open(MPI_COMM_SELF, "bottlenecks.out", MPI_MODE_CREATE | MPI_MODE_WRONLY,
                            MPI_INFO_NULL, &file) == MPI_SUCCESS);
        for (const double end_s = seconds_on(CLOCK_MONOTONIC) + SLOW_S; is_before(end_s);) {
            MPI_File_write_at(file, 0, block, BLOCK_BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
            MPI_File_sync(file);
        }
        MPI_File_close(&file);
    }
    MPI_Barrier(WORLD);
}

/* In bursts, so that few of the messages need both ranks to have a core at the same time. */
static void chatter(void)
{
    const double end_s = seconds_on(CLOCK_MONOTONIC) + SLOW_S;
    for (int64_t more = 1; more;) { /* as long as the other messages */
        for (int i = 0; i < BURST; i++)
            MPI_Send(block, 8, MPI_BYTE, (rank + 1) % size, 0, WORLD);
        for (int i = 0; i < BURST; i++)
            MPI_Recv(block, 8, MPI_BYTE, (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
        more = is_before(end_s);
        MPI_Bcast(&more, 1, MPI_INT64_T, 0, WORLD);
    }
}

/* On two ranks. The mean message is small beside the few that take the time. */
static void mixed_sizes(void)
{
    enum { SMALL_ONES = 200, LARGE_ONES = 8, LARGE_BYTES = 1000000 };
    static char outgoing[LARGE_BYTES], incoming[LARGE_BYTES];
    MPI_Barrier(WORLD);
    for (int i = 0; i < SMALL_ONES; i++)
        MPI_Send(outgoing, 8, MPI_BYTE, 1 - rank, 0, WORLD);
    MPI_Barrier(WORLD);
    for (int i = 0; i < SMALL_ONES; i++)
        MPI_Recv(incoming, 8, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < LARGE_ONES; i++)
        MPI_Sendrecv(outgoing, LARGE_BYTES, MPI_BYTE, 1 - rank, 0, incoming, LARGE_BYTES, MPI_BYTE,
                     1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static void exchange_posted(int bytes)
{
    static char outgoing[1000000], incoming[sizeof outgoing];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(incoming, bytes, MPI_BYTE, 1 - rank, 0, WORLD, &requests[0]);
    MPI_Isend(outgoing, bytes, MPI_BYTE, 1 - rank, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
}

/* The same with nonblocking calls, and so many small ones that the mean is small too. */
static void mixed_sizes_posted(void)
{
    for (int step = 0; step < 8; step++) {
        exchange_posted(1000000);
        for (int i = 0; i < 300; i++)
            exchange_posted(8);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(compute, MPI_THREAD_SINGLE),
        SCENARIO(write_file, MPI_THREAD_SINGLE),
        SCENARIO(write_through_mpi, MPI_THREAD_SINGLE),
        SCENARIO(chatter, MPI_THREAD_SINGLE),
        SCENARIO(mixed_sizes, MPI_THREAD_SINGLE),
        SCENARIO(mixed_sizes_posted, MPI_THREAD_SINGLE),
        {0},
    };
    if (argc > 2)
        sleep_ms(strtol(argv[2], NULL, 10));
    return play(scenarios, argc > 1 ? argv[1] : NULL);
}
