/* waits.c - ranks that keep each other waiting, and print how long each waited by their own clock.
 * All share CLOCK_MONOTONIC, also on the rig's nodes. The last rank is the late one. */
#include "scenario.h"

#include <stdbool.h>

enum {
    MOST_ROUNDS = 64,
    MOST_RANKS = 8,
    OPENING_ROUNDS = 2,
    ROUNDS = 8,
    LATE_MS = 40,
    LARGE_BYTES = 1 << 20
};

static char outgoing[4 * LARGE_BYTES], incoming[4 * LARGE_BYTES];

/* A rank's calls that may wait: when it posted its part, entered the call, and left it. */
static struct round {
    double posted_s, start_s, end_s;
} rounds[MOST_ROUNDS];
static int round_count;

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void post(void)
{
    CHECK(round_count < MOST_ROUNDS);
    rounds[round_count].posted_s = now_s();
}

#define WAITING(call)                          \
    do {                                       \
        rounds[round_count].start_s = now_s(); \
        call;                                  \
        rounds[round_count++].end_s = now_s(); \
    } while (0)

#define BLOCKING(call) \
    do {               \
        post();        \
        WAITING(call); \
    } while (0)

static bool is_late(void)
{
    return rank == size - 1;
}

static void dawdle(void)
{
    if (is_late())
        sleep_ms(LATE_MS);
}

static void allreduce(void)
{
    dawdle();
    BLOCKING(MPI_Allreduce(outgoing, incoming, 1, MPI_DOUBLE, MPI_SUM, WORLD));
}

static void barrier(void)
{
    dawdle();
    BLOCKING(MPI_Barrier(WORLD));
}

static void bcast(void)
{
    dawdle();
    BLOCKING(MPI_Bcast(incoming, 8, MPI_BYTE, size - 1, WORLD));
}

static void reduce(void)
{
    dawdle();
    BLOCKING(MPI_Reduce(outgoing, incoming, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD));
}

static void send_late(int tag)
{
    dawdle();
    BLOCKING(MPI_Send(outgoing, 8, MPI_BYTE, 0, tag, WORLD));
}

static void late_sender(void)
{
    if (is_late())
        send_late(0);
    else
        BLOCKING(MPI_Recv(incoming, 8, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE));
}

static void send_early(int bytes)
{
    dawdle();
    if (is_late())
        BLOCKING(MPI_Recv(incoming, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE));
    else
        BLOCKING(MPI_Send(outgoing, bytes, MPI_BYTE, 1, 0, WORLD));
}

static void late_receiver(void)
{
    send_early(LARGE_BYTES);
}

/* Its calls are too short to be sampled, and a run with no sample has no split. Copies are long. */
static void eager(void)
{
    send_early(8);
    for (const double until_s = now_s() + 0.002; now_s() < until_s;)
        MPI_Allgather(outgoing, LARGE_BYTES, MPI_BYTE, incoming, LARGE_BYTES, MPI_BYTE,
                      MPI_COMM_SELF);
}

static void exchange(int bytes)
{
    MPI_Request requests[4];
    post();
    MPI_Irecv(incoming, bytes, MPI_BYTE, 1 - rank, 1, WORLD, &requests[0]);
    MPI_Irecv(incoming, 0, MPI_BYTE, MPI_PROC_NULL, 1, WORLD, &requests[1]);
    MPI_Isend(outgoing, bytes, MPI_BYTE, 1 - rank, 1, WORLD, &requests[2]);
    MPI_Isend(outgoing, 0, MPI_BYTE, MPI_PROC_NULL, 1, WORLD, &requests[3]);
    WAITING(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
}

static void waitall(void)
{
    dawdle();
    exchange(8);
}

static void spin_on(MPI_Request *request)
{
    for (int done = 0; !done;)
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows neither tests nor persistent requests
static void receive_by(void (*poll)(MPI_Request *))
{
    MPI_Request request;
    if (is_late()) {
        send_late(0);
        return;
    }
    post();
    MPI_Irecv(incoming, 8, MPI_BYTE, 1, 0, WORLD, &request);
    WAITING(poll(&request));
    if (request != MPI_REQUEST_NULL)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void spin(void)
{
    receive_by(spin_on);
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPICH's request is an int
static void peek_at(MPI_Request *request)
{
    for (int done = 0; !done;)
        MPI_Request_get_status(*request, &done, MPI_STATUS_IGNORE);
}

static void peeks(void)
{
    receive_by(peek_at);
}

/* The message that is awaited comes after 16 with other tags, which are received later. */
static void overtaken(void)
{
    for (int tag = 1; tag <= 16 && is_late(); tag++)
        MPI_Send(outgoing, 8, MPI_BYTE, 0, tag, WORLD);
    late_sender();
    for (int tag = 1; tag <= 16 && !is_late(); tag++)
        MPI_Recv(incoming, 8, MPI_BYTE, 1, tag, WORLD, MPI_STATUS_IGNORE);
}

/* More receives of one tag than half of what a lane counts. */
static void burst(void)
{
    enum { COUNT = 200 };
    MPI_Request requests[COUNT];
    dawdle();
    for (int i = 0; i < COUNT; i++)
        if (is_late())
            MPI_Isend(outgoing, 1, MPI_BYTE, 0, 0, WORLD, &requests[i]);
        else
            MPI_Irecv(&incoming[i], 1, MPI_BYTE, 1, 0, WORLD, &requests[i]);
    BLOCKING(MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE));
}

static void persistent(void)
{
    static MPI_Request request;
    if (round_count == OPENING_ROUNDS && is_late())
        MPI_Send_init(outgoing, 8, MPI_BYTE, 0, 0, WORLD, &request);
    else if (round_count == OPENING_ROUNDS)
        MPI_Recv_init(incoming, 8, MPI_BYTE, 1, 0, WORLD, &request);
    dawdle();
    post();
    MPI_Start(&request);
    WAITING(MPI_Wait(&request, MPI_STATUS_IGNORE));
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

/* Each way to receive in turn, so all of them must count alike. */
static void wildcards(void)
{
    MPI_Request request;
    MPI_Message message;
    if (is_late()) {
        send_late(round_count % 3);
    } else if (round_count % 4 == 0) {
        BLOCKING(
            MPI_Recv(incoming, 8, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE));
    } else if (round_count % 4 == 1) {
        post();
        MPI_Irecv(incoming, 8, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
        WAITING(MPI_Wait(&request, MPI_STATUS_IGNORE));
    } else if (round_count % 4 == 2) {
        BLOCKING(MPI_Probe(1, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE));
        MPI_Recv(incoming, 8, MPI_BYTE, 1, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    } else {
        BLOCKING(MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE));
        MPI_Mrecv(incoming, 8, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    }
}

/* The ranks pause for different messages. */
static void pauses(void)
{
    MPI_Pcontrol(is_late() ? 1 : 0);
    if (is_late())
        MPI_Send(outgoing, 8, MPI_BYTE, 0, 0, WORLD);
    else
        MPI_Recv(incoming, 8, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Pcontrol(1);
    late_sender();
}

/* One long wait in a stream of a million messages. The sender is ahead in the others. */
static void needle(void)
{
    enum { MESSAGES = 1000 * 1000 / ROUNDS };
    static int turn;
    for (int i = 0; i < MESSAGES; i++) {
        if (is_late())
            MPI_Send(outgoing, 8, MPI_BYTE, 0, 0, WORLD);
        else
            MPI_Recv(incoming, 8, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    }
    if (++turn != ROUNDS / 2)
        return;
    if (is_late())
        sleep_ms(1000);
    late_sender();
}

static void bulk_nonblocking(void)
{
    exchange(sizeof outgoing);
}

static void bulk_blocking(void)
{
    BLOCKING(MPI_Sendrecv(outgoing, sizeof outgoing, MPI_BYTE, 1 - rank, 0, incoming,
                          sizeof incoming, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE));
}

static const struct scenario scenarios[] = {SCENARIO(allreduce, 0),
                                            SCENARIO(barrier, 0),
                                            SCENARIO(bcast, 0),
                                            SCENARIO(reduce, 0),
                                            SCENARIO(late_sender, 0),
                                            SCENARIO(late_receiver, 0),
                                            SCENARIO(eager, 0),
                                            SCENARIO(waitall, 0),
                                            SCENARIO(spin, 0),
                                            SCENARIO(peeks, 0),
                                            SCENARIO(overtaken, 0),
                                            SCENARIO(burst, 0),
                                            SCENARIO(persistent, 0),
                                            SCENARIO(wildcards, 0),
                                            SCENARIO(pauses, 0),
                                            SCENARIO(needle, 0),
                                            SCENARIO(bulk_blocking, 0),
                                            SCENARIO(bulk_nonblocking, 0),
                                            {0}};

/* Each call waited for the last of the others that came before it ended. */
static double waited_s(struct round all[][MOST_ROUNDS], int waiter)
{
    double sum_s = 0;
    for (int i = 0; i < round_count; i++) {
        const struct round *own = &all[waiter][i];
        double until_s = own->start_s;
        for (int other = 0; other < size; other++)
            if (other != waiter && all[other][i].posted_s > until_s &&
                all[other][i].posted_s <= own->end_s)
                until_s = all[other][i].posted_s;
        sum_s += until_s - own->start_s;
    }
    return sum_s;
}

static void report(void)
{
    static struct round all[MOST_RANKS][MOST_ROUNDS];
    CHECK(size <= MOST_RANKS);
    MPI_Pcontrol(0);
    MPI_Allgather(rounds, sizeof rounds, MPI_BYTE, all, sizeof rounds, MPI_BYTE, WORLD);
    for (int waiter = 0; rank == 0 && waiter < size; waiter++)
        printf("known rank=%d wait_s=%.6f\n", waiter, waited_s(all, waiter));
}

/* The first barrier makes the connections. It is a round like any other, as is the second. */
int main(int count, char **arguments)
{
    const struct scenario *scenario = scenarios;
    while (count == 2 && scenario->name && strcmp(scenario->name, arguments[1]) != 0)
        scenario++;
    CHECK(count == 2 && scenario->name);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (int i = 0; i < OPENING_ROUNDS; i++)
        BLOCKING(MPI_Barrier(WORLD));
    for (int i = 0; i < ROUNDS; i++)
        scenario->play();
    report();
    return MPI_Finalize();
}
