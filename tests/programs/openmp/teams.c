/* teams.c - OpenMP's constructs, with threads that sleep and time themselves. */
#include "../scenario.h"

#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4 };

static struct {
    double began, parallel, work, serial_mpi;
} known;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

#define TIMED(total, ...)          \
    do {                           \
        const double from = now(); \
        __VA_ARGS__;               \
        (total) += now() - from;   \
    } while (0)

static void count_work(double seconds)
{
#pragma omp atomic
    known.work += seconds / omp_get_num_threads();
}

static void work(long ms)
{
    const double from = now();
    sleep_ms(ms);
    count_work(now() - from);
}

static void tell(void)
{
    const double wall = now() - known.began;
    printf("known rank=%d wall_s=%f serial_s=%f parallel_s=%f openmp_imbalance_s=%f\n", rank, wall,
           wall - known.parallel - known.serial_mpi, known.parallel, known.parallel - known.work);
    fflush(stdout);
}

static void uneven(void)
{
#pragma omp parallel
    work(omp_get_thread_num() == 1 ? 160 : 20);
}

static void barriers(void)
{
    int copied = 0;
#pragma omp parallel reduction(+ : copied)
    {
        work(omp_get_thread_num() == 0 ? 90 : 0);
#pragma omp barrier
#pragma omp for schedule(dynamic)
        for (int i = 0; i < THREADS; i++)
            work(i == 0 ? 90 : 0);
#pragma omp sections
        {
            work(90);
        }
        int value = 0;
#pragma omp single copyprivate(value)
        {
            work(90);
            value = 7;
        }
        copied += value;
    }
    CHECK(copied == 7 * THREADS);
}

static void combined(void)
{
    static int seen[3][9];
#pragma omp parallel for schedule(dynamic, 2)
    for (int i = 1; i < 9; i += 2)
        work(25L * ++seen[0][i]);
#pragma omp parallel for schedule(monotonic : guided)
    for (int i = 1; i < 9; i += 2)
        work(25L * ++seen[1][i]);
#pragma omp parallel for schedule(runtime)
    for (int i = 1; i < 9; i += 2)
        work(25L * ++seen[2][i]);
    for (int i = 0; i < 3 * 9; i++)
        CHECK(seen[i / 9][i % 9] == i % 9 % 2);
#pragma omp parallel sections num_threads(2)
    {
        work(80);
#pragma omp section
        work(10);
    }
}

static void tasks(void)
{
#pragma omp parallel
#pragma omp master
    for (int i = 0; i < THREADS; i++) {
#pragma omp task
        work(100);
    }
#pragma omp parallel
#pragma omp single
    {
#pragma omp task
        work(250);
        work(20);
#pragma omp taskwait
#pragma omp taskloop num_tasks(THREADS)
        for (int i = 0; i < THREADS; i++)
            work(100);
    }
}

static void reduced_tasks(void)
{
    int sum = 0;
#pragma omp parallel reduction(task, + : sum)
    {
#pragma omp task in_reduction(+ : sum)
        {
            work(60);
            sum++;
        }
    }
    CHECK(sum == THREADS);
}

static void nested(void)
{
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        const double from = now();
#pragma omp parallel num_threads(1 + omp_get_thread_num())
        {
            sleep_ms(100L * omp_get_thread_num());
#pragma omp barrier
        }
        sleep_ms(50);
        count_work(now() - from);
    }
}

static int begun[2];

/* It returns once some thread has begun the task, and so the caller is left to wait for it. */
static void start_awaited(int task)
{
#pragma omp task depend(out : begun[task])
    {
        __atomic_store_n(&begun[task], 1, __ATOMIC_RELEASE);
        work(300);
    }
    while (!__atomic_load_n(&begun[task], __ATOMIC_ACQUIRE))
        work(1);
}

static void await_tasks(void)
{
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        start_awaited(0);
#pragma omp task depend(in : begun[0]) if (0)
        work(50);
        work(100);
        start_awaited(1);
#pragma omp taskwait depend(in : begun[1])
#pragma omp task if (0)
        work(1);
        work(150);
    }
}

/* On the host this is one team, in which libomp opens a region of its own. */
static void one_team(void)
{
#pragma omp teams num_teams(1) thread_limit(THREADS)
    {
        sleep_ms(200);
        TIMED(known.parallel, uneven());
    }
}

static void late_barrier(void)
{
    sleep_ms(100L * rank);
    MPI_Barrier(WORLD);
}

static void communicating(void)
{
#pragma omp parallel
#pragma omp master
    {
        const double from = now();
        late_barrier();
        count_work(now() - from);
    }
}

static void constructs(void)
{
#pragma omp parallel if (size < 0)
    {
        sleep_ms(100);
        TIMED(known.parallel, uneven());
    }
    TIMED(known.parallel, barriers(), combined());
}

static void task_kinds(void)
{
    sleep_ms(100);
    TIMED(known.parallel, tasks(), reduced_tasks(), nested());
}

static void dependences(void)
{
    TIMED(known.parallel, uneven(), await_tasks());
}

/* Tasks wait for dependences in threads that are at the region's last barrier, and in a second
 * region. The program keeps no account of these times. */
static void late_dependences(void)
{
    for (int round = 0; round < 2; round++) {
#pragma omp parallel
#pragma omp master
        {
#pragma omp task
            {
#pragma omp task depend(out : begun[0])
                sleep_ms(10);
#pragma omp taskwait depend(in : begun[0])
            }
            sleep_ms(100);
        }
    }
}

static void league(void)
{
    const double from = now();
#pragma omp teams num_teams(THREADS) thread_limit(1)
    sleep_ms(300);
    known.parallel = now() - from;
}

/* The region asks for several threads, and gets one. */
static void denied(void)
{
    omp_set_max_active_levels(0);
#pragma omp parallel
    sleep_ms(300);
    omp_set_max_active_levels(1);
    TIMED(known.parallel, uneven());
}

static void with_mpi(void)
{
    TIMED(known.parallel, uneven(), communicating(), communicating());
    for (int i = 0; i < 2; i++) {
        sleep_ms(100L * rank + 50);
        TIMED(known.serial_mpi, MPI_Barrier(WORLD));
    }
}

/* As GCC up to 4.8 compiles a region. */
void old_start(void (*)(void *), void *, unsigned) __asm__("GOMP_parallel_start");
void old_end(void) __asm__("GOMP_parallel_end");

static void old_body(void *ms)
{
    work(*(const long *)ms * omp_get_thread_num());
}

static void old_pair(void)
{
    long ms = 120;
    sleep_ms(200);
    TIMED(known.parallel, old_start(old_body, &ms, 0), old_body(&ms), old_end());
}

static void *lead_team(void *total)
{
    /* The runtime takes the thread on here, outside the times. */
    CHECK(omp_get_max_threads() == THREADS);
    TIMED(*(double *)total, uneven());
    return NULL;
}

static void lead_in_thread(double *total)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, lead_team, total) == 0);
    pthread_join(thread, NULL);
}

static void other_thread(void)
{
    sleep_ms(200);
    for (int i = 0; i < 3; i++)
        lead_in_thread(&known.parallel);
}

static void two_teams(void)
{
    double beside = 0;
    sleep_ms(300);
    const double from = now();
#pragma omp parallel
#pragma omp master
    {
        lead_in_thread(&beside);
        sleep_ms(150);
    }
    known.parallel = now() - from;
}

static void paused(void)
{
    double pause = 0;
    sleep_ms(200);
    const double from = now();
#pragma omp parallel
    {
        work(100L * omp_get_thread_num());
#pragma omp barrier
#pragma omp master
        TIMED(pause, MPI_Pcontrol(0), sleep_ms(200), MPI_Pcontrol(1));
#pragma omp barrier
        work(100);
    }
    known.parallel += now() - from - pause;
    known.began += pause;
}

static void killed(void)
{
    sleep_ms(300);
    const double from = now();
#pragma omp parallel
    {
        if (omp_get_thread_num() == 1) {
            const double began = now();
            sleep_ms(700);
            known.parallel = now() - from;
            count_work(now() - began);
            tell();
            raise(SIGKILL);
        }
    }
}

/* libgomp cannot start a second team in the child of a thread that has led one. */
static void forks(void)
{
    const pid_t child = fork();
    if (child == 0) {
        uneven();
        uneven();
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    TIMED(known.parallel, uneven(), uneven());
}

static void brief(void)
{
    TIMED(known.parallel, uneven());
}

static void plain(void)
{
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(constructs, 0),
                                                SCENARIO(task_kinds, 0),
                                                SCENARIO(with_mpi, 0),
                                                SCENARIO(old_pair, 0),
                                                SCENARIO(other_thread, 0),
                                                SCENARIO(two_teams, 0),
                                                SCENARIO(paused, 0),
                                                SCENARIO(killed, 0),
                                                SCENARIO(forks, 0),
                                                SCENARIO(brief, 0),
                                                SCENARIO(plain, 0),
                                                SCENARIO(dependences, 0),
                                                SCENARIO(one_team, 0),
                                                SCENARIO(league, 0),
                                                SCENARIO(denied, 0),
                                                SCENARIO(late_dependences, 0),
                                                {0}};
    const struct scenario *scenario = scenarios;
    while (scenario->name && argc > 1 && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    CHECK(scenario->name != NULL);
    /* The runtime starts here, outside the times. */
    CHECK(omp_get_max_threads() == THREADS);
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    known.began = now();
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    scenario->play();
    tell();
    return MPI_Finalize();
}
