/* regions.c - programs that pause and mark regions. Every message has 100 bytes. */
#include "held_up.h"
#include "scenario.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { BYTES = 100 };

static void exchange(int times)
{
    char out[BYTES] = "", in[BYTES];
    for (int i = 0; i < times; i++)
        MPI_Sendrecv(out, BYTES, MPI_BYTE, (rank + 1) % size, 0, in, BYTES, MPI_BYTE,
                     (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
}

static double cpu_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void burn(double seconds)
{
    for (const double until = cpu_s() + seconds; cpu_s() < until;)
        continue;
}

static void plain(void)
{
    exchange(3);
}

/* One receive is posted before the pause and ends in it, and the other the other way round. */
static void pauses(void)
{
    char early[BYTES], late[BYTES], out[BYTES] = "";
    MPI_Request requests[2];
    const double began_s = MPI_Wtime();
    exchange(1);
    MPI_Irecv(early, BYTES, MPI_BYTE, rank, 1, WORLD, &requests[0]);
    MPI_Pcontrol(0);
    const double paused_s = MPI_Wtime(), paused_cpu_s = cpu_s();
    MPI_Pcontrol(0);
    MPI_Irecv(late, BYTES, MPI_BYTE, rank, 2, WORLD, &requests[1]);
    MPI_Send(out, BYTES, MPI_BYTE, rank, 1, WORLD);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    exchange(10);
    burn(0.2);
    sleep_ms(400);
    MPI_Barrier(WORLD);
    const double resumed_s = MPI_Wtime(), resumed_cpu_s = cpu_s();
    MPI_Pcontrol(1);
    MPI_Send(out, BYTES / 2, MPI_BYTE, rank, 2, WORLD);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    exchange(2);
    sleep_ms(400);
    printf("known rank=%d paused_s=%f wall_s=%f paused_cpu_s=%f\n", rank, resumed_s - paused_s,
           MPI_Wtime() - began_s - (resumed_s - paused_s), resumed_cpu_s - paused_cpu_s);
}

static void uneven_pauses(void)
{
    MPI_Pcontrol(rank == 0 ? 0 : 2);
    sleep_ms(500);
    MPI_Pcontrol(1);
    sleep_ms(100);
    MPI_Barrier(WORLD);
}

/* Stays paused until the file "resume" exists. */
static void rests(void)
{
    exchange(1);
    MPI_Pcontrol(0);
    while (access("resume", F_OK) != 0)
        sleep_ms(20);
    MPI_Pcontrol(1);
    exchange(2);
    sleep_ms(300);
}

static void marks(void)
{
    const int ignored[] = {-9, 2, 3, 4, -1, -4, INT_MIN};
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        CHECK(MPI_Pcontrol(ignored[i], "name", 1.5) == MPI_SUCCESS || ignored[i] < 0);
    exchange(1);
    for (int step = 0; step < 3; step++) {
        MPI_Pcontrol(5);
        exchange(2);
        MPI_Pcontrol(6);
        exchange(4);
        MPI_Pcontrol(-5);
        exchange(8);
        MPI_Pcontrol(0);
        exchange(16);
        MPI_Pcontrol(1);
        MPI_Pcontrol(-6);
    }
    MPI_Pcontrol(7);
    const double began_s = MPI_Wtime();
    sleep_ms(rank == 1 ? 300 : 100);
    const double computed_s = MPI_Wtime();
    MPI_Pcontrol(7);
    MPI_Pcontrol(-7);
    MPI_Barrier(WORLD);
    const double ended_s = MPI_Wtime();
    MPI_Pcontrol(-7);
    printf("known rank=%d wall_s=%f compute_s=%f\n", rank, ended_s - began_s, computed_s - began_s);
    if (rank == 1)
        MPI_Pcontrol(INT_MAX);
    exchange(32);
}

static void many_marks(void)
{
    for (int step = 0; step < 2000; step++)
        for (int region = 5; region < 45; region++) {
            MPI_Pcontrol(region);
            MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);
            MPI_Pcontrol(0);
            MPI_Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);
            MPI_Pcontrol(1);
            MPI_Pcontrol(-region);
        }
}

static void killed(void)
{
    MPI_Pcontrol(5);
    exchange(3);
    sleep_ms(100);
    raise(SIGKILL);
}

static void *pause_meanwhile(void *paused_s)
{
    sleep_ms(100);
    for (int i = 0; i < 3; i++) {
        MPI_Pcontrol(0);
        *(double *)paused_s -= MPI_Wtime();
        sleep_ms(100);
        *(double *)paused_s += MPI_Wtime();
        MPI_Pcontrol(1);
        sleep_ms(50);
    }
    MPI_Pcontrol(5);
    MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
    say_held_up();
    return NULL;
}

static void echo(void)
{
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
    exchange(2);
}

static void threads(void)
{
    if (rank == 1) {
        echo();
        return;
    }
    pthread_t thread;
    double paused_s = 0;
    CHECK(pthread_create(&thread, NULL, pause_meanwhile, &paused_s) == 0);
    const double began_s = MPI_Wtime();
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    const double waited_s = MPI_Wtime() - began_s;
    pthread_join(thread, NULL);
    exchange(2);
    printf("known rank=%d waited_s=%f\n", rank, waited_s - paused_s);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(plain, MPI_THREAD_SINGLE),
        SCENARIO(pauses, MPI_THREAD_SINGLE),
        SCENARIO(uneven_pauses, MPI_THREAD_SINGLE),
        SCENARIO(rests, MPI_THREAD_SINGLE),
        SCENARIO(marks, MPI_THREAD_SINGLE),
        SCENARIO(many_marks, MPI_THREAD_SINGLE),
        SCENARIO(killed, MPI_THREAD_SINGLE),
        SCENARIO(threads, MPI_THREAD_MULTIPLE),
        {0},
    };
    say_held_up_at_exit();
    return play(scenarios, argc > 1 ? argv[1] : NULL);
}
