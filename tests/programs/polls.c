/* Loops of polls that time themselves. Each prints its polls, the CPU seconds that it spent in MPI,
 * the seconds that it lacked the CPU, which may fall in a poll or between two, and the CPU seconds
 * of the same polls past the hook, if it measures those. */
#include "scenario.h"

#include <pthread.h>
#include <unistd.h>

enum { LARGE_BYTES = 64 << 20 };

static long polls;
static int token;

static double inside_s, inside_cpu_s, bare_s = -1;

static double cpu_s(void)
{
    struct timespec cpu;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    return (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9;
}

static void switch_timers(int on)
{
    inside_cpu_s += on ? -cpu_s() : cpu_s();
    inside_s += on ? -MPI_Wtime() : MPI_Wtime();
}

static void tell(double mpi_cpu_s)
{
    printf("%ld %f %f %f\n", polls, mpi_cpu_s, inside_s - inside_cpu_s, bare_s);
}

static MPI_Request await_token(void)
{
    MPI_Request request;
    MPI_Irecv(&token, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    return request;
}

static void send_token(MPI_Request *request)
{
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static int test(MPI_Request *request)
{
    int index, done;
    MPI_Testany(1, request, &index, &done, MPI_STATUS_IGNORE);
    polls++;
    return done;
}

static void spin_for(MPI_Request *request, double seconds)
{
    for (double start = MPI_Wtime(); MPI_Wtime() - start < seconds;) {
        for (int i = 0; i < 1000; i++)
            test(request);
    }
}

/* The work follows a failed poll, so it falls among the untimed ones. */
static void spins_between_work(void)
{
    MPI_Request request = await_token();
    for (int round = 0; round < 2; round++) {
        switch_timers(1);
        spin_for(&request, 0.4);
        switch_timers(0);
        for (double start = MPI_Wtime(); MPI_Wtime() - start < 0.3;)
            continue;
    }
    send_token(&request);
    tell(inside_cpu_s);
}

/* A test of MPI_REQUEST_NULL takes less than the hook's steps around it. First every other request
 * is null, then 63 of 64. */
static void spins_among_nulls(void)
{
    MPI_Request request = await_token(), null = MPI_REQUEST_NULL;
    switch_timers(1);
    for (int mask = 1; mask < 64; mask += 62) {
        for (double start = MPI_Wtime(); MPI_Wtime() - start < 0.4;) {
            for (int i = 0; i < 6400; i++)
                test(i & mask ? &null : &request);
        }
    }
    switch_timers(0);
    send_token(&request);
    tell(inside_cpu_s);
}

/* MPICH's probe takes less than a reading of the clock. */
static void spins_on_a_probe(void)
{
    switch_timers(1);
    for (double start = MPI_Wtime(); MPI_Wtime() - start < 0.4;) {
        for (int i = 0, found; i < 10000; i++)
            MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
    }
    switch_timers(0);
    tell(inside_cpu_s);
}

/* The sends are long done: first a null pair of them, then a persistent send and its receive. */
static void spins_past_finished_requests(void)
{
    MPI_Request request = await_token(), finished[2][2] = {{MPI_REQUEST_NULL, MPI_REQUEST_NULL}};
    int done, value;
    MPI_Send_init(&rank, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &finished[1][0]);
    MPI_Recv_init(&value, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &finished[1][1]);
    MPI_Startall(2, finished[1]);
    for (done = 0; !done;)
        MPI_Testall(2, finished[1], &done, MPI_STATUSES_IGNORE);
    switch_timers(1);
    for (int kind = 0; kind < 2; kind++) {
        for (double start = MPI_Wtime(); MPI_Wtime() - start < 0.3;) {
            for (int i = 0; i < 1000; i++) {
                MPI_Testall(2, finished[kind], &done, MPI_STATUSES_IGNORE);
                MPI_Test(&finished[kind][i % 2], &done, MPI_STATUS_IGNORE);
                test(&request);
            }
        }
    }
    switch_timers(0);
    send_token(&request);
    MPI_Request_free(&finished[1][0]);
    MPI_Request_free(&finished[1][1]);
    tell(inside_cpu_s);
}

/* The processor cannot overlap the clock's readings with the polls around them. There are enough
 * for a slow poll to stay well under a third of the loop, which would make it a spin, and for a
 * hundredth of the run to be what the hook promises: a reading of the counter for each poll. */
static __attribute__((noinline)) void work(void)
{
    struct timespec now;
    for (int i = 0; i < 15; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* A clock around each poll would outweigh it, so their time is what they add to the work alone.
 * A virtual machine's stall can pass for CPU time, and must spoil no more than its own round. */
static void works_between_polls(void)
{
    enum { ROUNDS = 300, STEPS = 4000, REQUESTS = 5 }; /* so that a poll outlasts a reading */
    MPI_Request requests[REQUESTS] = {await_token()};
    for (int i = 1; i < REQUESTS; i++)
        requests[i] = MPI_REQUEST_NULL;
    __typeof__(MPI_Testany) *bare;
    *(void **)&bare = bare_symbol("PMPI_Testany");
    double added_bare_s[ROUNDS], added_s = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const double start_s = cpu_s();
        for (int step = 0; step < STEPS; step++)
            work();
        const double alone_s = cpu_s() - start_s;
        for (int step = 0, index, done; step < STEPS; step++) {
            work();
            bare(REQUESTS, requests, &index, &done, MPI_STATUS_IGNORE);
        }
        added_bare_s[round] = cpu_s() - start_s - 2 * alone_s;
        const double before_s = inside_cpu_s;
        switch_timers(1);
        for (int step = 0, index, done; step < STEPS; step++, polls++) {
            work();
            MPI_Testany(REQUESTS, requests, &index, &done, MPI_STATUS_IGNORE);
        }
        switch_timers(0);
        const double hooked_s = inside_cpu_s - before_s;
        added_s += hooked_s > alone_s ? hooked_s - alone_s : 0;
        MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);
    }
    send_token(requests);
    qsort(added_bare_s, ROUNDS, sizeof *added_bare_s, ascending);
    bare_s = ROUNDS * added_bare_s[ROUNDS / 2];
    tell(added_s);
}

static void spins_until_told(void)
{
    MPI_Request request = await_token();
    while (access("stop", F_OK) != 0)
        spin_for(&request, 0.01);
    send_token(&request);
}

static void sleeps_until_told(void)
{
    MPI_Request request = await_token();
    while (access("stop", F_OK) != 0 && !test(&request))
        sleep_ms(100);
    send_token(&request);
}

/* A thousand polls at once, and as many after a second and a half. */
static void polls_twice(void)
{
    MPI_Request request = await_token();
    while (polls < 2000) {
        test(&request);
        if (polls == 1000)
            sleep_ms(1500);
    }
    send_token(&request);
}

#ifdef MPI_SESSION_NULL
static void *open_session(void *session)
{
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
    return NULL;
}

/* In the midst of the polls, another thread opens a session and the token is sent past the hook. */
static void polls_across_a_session(void)
{
    MPI_Request request = await_token();
    MPI_Session session = MPI_SESSION_NULL;
    __typeof__(MPI_Send) *send;
    *(void **)&send = bare_symbol("PMPI_Send");
    while (!test(&request)) {
        if (polls != 1000)
            continue;
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, open_session, &session) == 0);
        pthread_join(thread, NULL);
        send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    }
    MPI_Session_finalize(&session);
}
#endif

/* Rank 0 polls in short bursts. In a few of its polls, MPI copies a large message. */
static void moves_large_messages(void)
{
    char *buffer = calloc(LARGE_BYTES, 1);
    CHECK(buffer != NULL);
    for (int round = 0; round < 3; round++) {
        if (rank == 1) {
            sleep_ms(100);
            MPI_Send(buffer, LARGE_BYTES, MPI_BYTE, 0, 0, WORLD);
            continue;
        }
        MPI_Request request;
        MPI_Irecv(buffer, LARGE_BYTES, MPI_BYTE, 1, 0, WORLD, &request);
        for (int done = 0; !done; sleep_ms(1)) {
            switch_timers(1);
            for (int i = 0; i < 100 && !done; i++)
                done = test(&request);
            switch_timers(0);
            MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);
        }
    }
    free(buffer);
    if (rank == 0)
        tell(inside_cpu_s);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(spins_between_work, MPI_THREAD_SINGLE),
        SCENARIO(spins_among_nulls, MPI_THREAD_SINGLE),
        SCENARIO(spins_on_a_probe, MPI_THREAD_SINGLE),
        SCENARIO(spins_past_finished_requests, MPI_THREAD_SINGLE),
        SCENARIO(works_between_polls, MPI_THREAD_SINGLE),
        SCENARIO(spins_until_told, MPI_THREAD_SINGLE),
        SCENARIO(sleeps_until_told, MPI_THREAD_SINGLE),
        SCENARIO(polls_twice, MPI_THREAD_SINGLE),
        SCENARIO(moves_large_messages, MPI_THREAD_SINGLE),
#ifdef MPI_SESSION_NULL
        SCENARIO(polls_across_a_session, MPI_THREAD_SERIALIZED),
#endif
        {0},
    };
    return play(scenarios, argv[argc > 1]);
}
