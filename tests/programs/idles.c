/* Ranks that are idle outside MPI's calls: between polls, asleep, or beside other threads.
 * Each prints: known rank=R compute_s=S cpu_s=S, which are its own timing of its work. */
#include "scenario.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

static double worked_s, worked_cpu_s;
static atomic_int done, has_started;

static double clock_s(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double now_s(void)
{
    return clock_s(CLOCK_MONOTONIC);
}

static void work(double seconds)
{
    const double start = now_s();
    while (now_s() - start < seconds)
        continue;
    worked_s += now_s() - start;
}

static void work_unevenly(int steps)
{
    worked_cpu_s -= clock_s(CLOCK_THREAD_CPUTIME_ID);
    work((rank ? 0.45 : 0.15) / steps);
    worked_cpu_s += clock_s(CLOCK_THREAD_CPUTIME_ID);
}

static int poll_rank_1(void)
{
    int found;
    MPI_Iprobe(size - 1, 0, WORLD, &found, MPI_STATUS_IGNORE);
    return found;
}

static void sleep_long(void)
{
    sleep_ms(5);
}

static void sleep_briefly(void)
{
    usleep(1);
}

static void sleep_after_several(void)
{
    for (int i = 0; i < 20; i++)
        poll_rank_1();
    sleep_ms(1);
}

static void yield(void)
{
    sched_yield();
}

static void read_clock(void)
{
    MPI_Wtime();
}

static void read_cpu_clock(void)
{
    CHECK(clock() >= 0);
}

static void work_briefly(void)
{
    work(2e-6);
}

static void work_and_yield(void)
{
    work(20e-6);
    sched_yield();
}

static void work_and_sleep(void)
{
    work(2e-3);
    sleep_ms(2);
}

/* Each kind of gap has a region from 5 on, and a line with its own seconds of work. */
static void fills_gaps(void)
{
    static const struct {
        void (*fill)(void);
        int polls; /* that take about a millisecond or more, so that the loop's own test is rare */
    } gaps[] = {{sleep_long, 1},     {sleep_briefly, 10},  {sleep_after_several, 1},
                {yield, 1000},       {read_clock, 10000},  {read_cpu_clock, 1000},
                {work_briefly, 500}, {work_and_yield, 50}, {work_and_sleep, 1}};
    for (int kind = 0; kind < (int)(sizeof gaps / sizeof *gaps); kind++) {
        const double seconds = gaps[kind].fill == read_cpu_clock ? 0.6 : 0.15;
        worked_s = 0;
        MPI_Pcontrol(5 + kind);
        for (const double start = now_s(); now_s() - start < seconds;)
            for (int i = 0; i < gaps[kind].polls && !poll_rank_1(); i++)
                gaps[kind].fill();
        poll_rank_1();
        MPI_Pcontrol(-5 - kind);
        printf("gap %f\n", worked_s);
    }
}

static void waits_asleep(void)
{
    work_unevenly(1);
    if (rank == 1) {
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
        return;
    }
    while (!poll_rank_1())
        sleep_ms(1);
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
}

static void *make_progress(void *comm)
{
    for (int found; !done; sleep_ms(1))
        MPI_Iprobe(MPI_ANY_SOURCE, 0, *(MPI_Comm *)comm, &found, MPI_STATUS_IGNORE);
    return NULL;
}

/* Rank 0 waits for rank 1, which sleeps. */
static void has_progress_thread(void)
{
    MPI_Comm own;
    pthread_t thread;
    MPI_Comm_dup(WORLD, &own);
    CHECK(pthread_create(&thread, NULL, make_progress, &own) == 0);
    for (int step = 0; step < 10; step++) {
        const double start = now_s();
        if (rank == 1)
            sleep_ms(40);
        worked_s += now_s() - start;
        MPI_Barrier(WORLD);
    }
    done = 1;
    pthread_join(thread, NULL);
}

static void run_in_thread(void *(*task)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, task, NULL) == 0);
    pthread_join(thread, NULL);
}

static void *work_and_meet(void *unused)
{
    for (int step = 0; step < 10; step++) {
        work_unevenly(10);
        MPI_Barrier(WORLD);
    }
    return unused;
}

static void leaves_all_to_a_thread(void)
{
    run_in_thread(work_and_meet);
}

static void *start_mpi(void *unused)
{
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(WORLD, &rank);
    has_started = 1;
    return unused;
}

static void *communicate(void *unused)
{
    start_mpi(unused);
    for (int all = 0; !all;) {
        const int own = done;
        sleep_ms(5);
        MPI_Allreduce(&own, &all, 1, MPI_INT, MPI_MIN, WORLD);
    }
    MPI_Finalize();
    return unused;
}

static void communicates_in_the_background(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, communicate, NULL) == 0);
    while (!has_started)
        sleep_ms(1);
    work_unevenly(1);
    done = 1;
    pthread_join(thread, NULL);
}

static void outlives_the_first_thread(void)
{
    run_in_thread(start_mpi);
    work_and_meet(NULL);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(fills_gaps, MPI_THREAD_SINGLE),
        SCENARIO(waits_asleep, MPI_THREAD_SINGLE),
        SCENARIO(has_progress_thread, MPI_THREAD_MULTIPLE),
        SCENARIO(leaves_all_to_a_thread, MPI_THREAD_SERIALIZED),
        {0},
    };
    const char *name = argv[argc > 1];
    if (strcmp(name, "communicates_in_the_background") == 0)
        communicates_in_the_background();
    else if (strcmp(name, "outlives_the_first_thread") == 0)
        outlives_the_first_thread();
    else
        play(scenarios, name);
    printf("known rank=%d compute_s=%f cpu_s=%f\n", rank, worked_s, worked_cpu_s);
    return 0;
}
