/* An MPI program whose figures are known in advance. It sleeps to stand for work and times itself,
 * so the answers hold on a busy machine.
 *
 *   --work=MS[,MS...]  what each rank computes in a round; the last value serves the ranks left
 *   --rotate           the list moves on by one rank every round
 *   --rounds=N         each round is: work, the messages, a barrier
 *   --messages=N       sent to the next rank in a round with MPI_Send, received with MPI_Irecv
 *   --bytes=N          the size of one
 *   --hold=FILE        at the end rank 0 waits for FILE to exist, and the others for it in MPI_Recv
 *   --device=LIBRARY   loads that GPU library, so that the sleeps pass for its work
 *   --held-up          each rank also says for how long the machine held it up (held_up.h)
 *   --kill=RANK        this rank ends by SIGKILL before MPI_Finalize
 *
 * KNOWN_SETTLE_MS in the environment is a sleep before MPI_Finalize. MPICH 4.0 over TCP hangs there
 * at random, with no hook too, and less often once every rank has left its last call.
 *
 * Each rank prints: known rank=R pid=P compute_s=S wall_s=S sent_bytes=N
 */
#include "held_up.h"

#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *option(char **argv, const char *prefix, const char *fallback)
{
    for (; *argv; argv++)
        if (strncmp(*argv, prefix, strlen(prefix)) == 0)
            return *argv + strlen(prefix);
    return fallback;
}

static int number(char **argv, const char *prefix, const char *fallback)
{
    return (int)strtol(option(argv, prefix, fallback), NULL, 10);
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double work(double ms)
{
    const double start = now_s();
    if (ms > 0)
        usleep((useconds_t)(ms * 1000));
    return now_s() - start;
}

static double item_of(const char *list, int index)
{
    for (; index > 0 && strchr(list, ','); index--)
        list = strchr(list, ',') + 1;
    return strtod(list, NULL);
}

static void pass_round_ring(char *buffers, int bytes, int rank, int size)
{
    MPI_Request request;
    MPI_Irecv(buffers + bytes, bytes, MPI_BYTE, (rank + size - 1) % size, 0, MPI_COMM_WORLD,
              &request);
    MPI_Send(buffers, bytes, MPI_BYTE, (rank + 1) % size, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void hold(const char *file, int rank, int size)
{
    if (rank != 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    for (const double start = now_s(); access(file, F_OK) != 0 && now_s() - start < 120;)
        work(10);
    for (int other = 1; other < size; other++)
        MPI_Ssend(NULL, 0, MPI_BYTE, other, 1, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    const char *work_ms = option(argv, "--work=", "0");
    const char *hold_file = option(argv, "--hold=", NULL);
    const int rotate = option(argv, "--rotate", NULL) != NULL;
    const int rounds = number(argv, "--rounds=", "1");
    const int messages = number(argv, "--messages=", "0");
    const int bytes = number(argv, "--bytes=", "8");
    char *buffers = calloc(2, (size_t)bytes + 1);
    int rank;
    int size;
    const char *device = option(argv, "--device=", NULL);
    if (device && !dlopen(device, RTLD_LAZY))
        abort();
    if (option(argv, "--held-up", NULL))
        say_held_up_at_exit();
    MPI_Init(&argc, &argv);
    const double start = now_s();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    double compute_s = 0;
    for (int round = 0; round < rounds; round++) {
        compute_s += work(item_of(work_ms, (rank + rotate * round) % size));
        for (int message = 0; message < messages; message++)
            pass_round_ring(buffers, bytes, rank, size);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    printf("known rank=%d pid=%d compute_s=%.6f wall_s=%.6f sent_bytes=%lld\n", rank, getpid(),
           compute_s, now_s() - start, (long long)rounds * messages * bytes);
    fflush(stdout);

    if (hold_file)
        hold(hold_file, rank, size);
    if (rank == number(argv, "--kill=", "-1"))
        raise(SIGKILL);
    const char *settle_ms = getenv("KNOWN_SETTLE_MS");
    work(settle_ms ? strtod(settle_ms, NULL) : 0);
    MPI_Finalize();
    free(buffers);
    return 0;
}
