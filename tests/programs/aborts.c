/* Rank 1 calls MPI_Abort by some route, while rank 0 waits for a message from it. */
#include "scenario.h"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static void give_up(void)
{
    MPI_Abort(WORLD, 7); /* the site */
    _exit(1);
}

static void wait_in_vain(void)
{
    MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static void as_rank_1(void (*route)(void))
{
    MPI_Barrier(WORLD);
    if (rank == 1)
        route();
    wait_in_vain();
}

static void on_error(MPI_Comm *comm, int *error, ...) // NOLINT(readability-non-const-parameter)
{
    (void)comm, (void)error;
    give_up();
}

static void make_error(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Send(NULL, 0, MPI_INT, 99, 0, WORLD);
}

static void error_handler(void)
{
    as_rank_1(make_error);
}

static void on_signal(int number)
{
    (void)number;
    give_up(); // NOLINT(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp): as programs do
}

static void set_alarm(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
}

static void signal_handler(void)
{
    as_rank_1(set_alarm);
}

static void signal_stack(void)
{
    char stack[256 * 1024];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    as_rank_1(set_alarm);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

static void *watch(void *unused)
{
    sleep_ms(50);
    give_up();
    return unused;
}

static void start_watchdog(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, watch, NULL);
}

static void other_thread(void)
{
    as_rank_1(start_watchdog);
}

static void paused(void)
{
    MPI_Pcontrol(0);
    as_rank_1(give_up);
}

/* Long enough for a small --max-time. */
static void late(void)
{
    for (int i = 0; i < 3; i++) {
        sleep_ms(100);
        MPI_Barrier(WORLD);
    }
    as_rank_1(give_up);
}

static void ignore_termination(void)
{
    signal(SIGTERM, SIG_IGN);
    make_error();
}

/* The launcher's first signal ends only the other rank. */
static void slow_to_die(void)
{
    as_rank_1(ignore_termination);
}

static int on_deletion(MPI_Comm comm, int key, void *value, void *context)
{
    (void)comm, (void)key, (void)value, (void)context;
    give_up();
    return MPI_SUCCESS;
}

static void finalize_with_callback(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_deletion, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Finalize();
}

static void in_finalize(void)
{
    as_rank_1(finalize_with_callback);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(error_handler, MPI_THREAD_SINGLE),
        SCENARIO(signal_handler, MPI_THREAD_SINGLE),
        SCENARIO(signal_stack, MPI_THREAD_SINGLE),
        SCENARIO(other_thread, MPI_THREAD_MULTIPLE),
        SCENARIO(paused, MPI_THREAD_SINGLE),
        SCENARIO(late, MPI_THREAD_SINGLE),
        SCENARIO(in_finalize, MPI_THREAD_SINGLE),
        SCENARIO(slow_to_die, MPI_THREAD_SINGLE),
        {0},
    };
    return play(scenarios, argv[argc > 1]);
}
