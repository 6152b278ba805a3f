/* A program that does what a guest library might trip over. */
#include "burn.h"
#include "scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int out[8], in[8];

static void exchange(void)
{
    MPI_Sendrecv(out, 2, MPI_INT, (rank + 1) % size, 0, in, 2, MPI_INT, MPI_ANY_SOURCE, 0, WORLD,
                 MPI_STATUS_IGNORE);
}

static void show(const char *call, int error)
{
    int class;
    MPI_Error_class(error, &class);
    printf("%s: %d\n", call, class);
}

/* Rank 0 makes them. Of rank 1's two messages, the first fits its receive. */
static void mistakes(void)
{
    if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(out, 1, MPI_INT, 0, 1, WORLD);
        MPI_Send(out, 8, MPI_INT, 0, 2, WORLD);
        return;
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    show("rank", MPI_Send(out, 1, MPI_INT, 99, 0, WORLD));
    show("type", MPI_Send(out, 1, MPI_DATATYPE_NULL, 0, 0, WORLD));
    show("comm", MPI_Send(out, 1, MPI_INT, 0, 0, MPI_COMM_NULL));
    show("count", MPI_Bcast(out, -1, MPI_INT, 0, WORLD));
    show("request", MPI_Irecv(in, 1, MPI_INT, 99, 0, WORLD, NULL));
#ifdef OPEN_MPI /* MPICH itself crashes on these */
    show("type handle", MPI_Type_free(NULL));
    show("request handle", MPI_Request_free(NULL));
#endif

    MPI_Request requests[2];
    MPI_Irecv(in, 1, MPI_INT, 1, 1, WORLD, &requests[0]);
    MPI_Irecv(in + 1, 1, MPI_INT, 1, 2, WORLD, &requests[1]);
    show("requests", MPI_Waitall(2, NULL, MPI_STATUSES_IGNORE));
    show("request count", MPI_Waitall(-1, requests, MPI_STATUSES_IGNORE));
    show("flag", MPI_Test(&requests[0], NULL, MPI_STATUS_IGNORE));
    MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    show("truncation", MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    printf("freed: %d %d\n", requests[0] == MPI_REQUEST_NULL, requests[1] == MPI_REQUEST_NULL);
}

static jmp_buf escape;

static void jump_out(MPI_Comm *comm, int *error, ...) // NOLINT(readability-non-const-parameter)
{
    (void)comm, (void)error;
    longjmp(escape, 1);
}

static void finalize_and_exit(MPI_Comm *comm, int *error, ...) // NOLINT(readability-non-const-*)
{
    (void)comm, (void)error;
    exit(MPI_Finalize());
}

static void handle_errors_in(MPI_Comm_errhandler_function *function)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(function, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
}

static void fail_into(MPI_Comm_errhandler_function *function)
{
    handle_errors_in(function);
    MPI_Send(out, 1, MPI_INT, 99, 0, WORLD);
}

static __attribute__((noinline)) void exchange_from_deep_down(void)
{
    volatile char depth[8192];
    depth[0] = 0;
    exchange();
    CHECK(depth[0] == 0);
}

static void jumps(void)
{
    if (!setjmp(escape))
        fail_into(jump_out);
    exchange_from_deep_down();
    if (!setjmp(escape))
        MPI_Send(out, 1, MPI_INT, 99, 0, WORLD);
    exchange_from_deep_down();
    exchange();
}

static void finalizes_in_handler(void)
{
    fail_into(finalize_and_exit);
}

/* The last poll is wrong, and is most likely one of the untimed. */
static void finalizes_in_poll(void)
{
    handle_errors_in(finalize_and_exit);
    sleep_ms(300);
    for (int left = 200, found; left >= 0; left--)
        MPI_Iprobe(left ? MPI_ANY_SOURCE : 99, 0, WORLD, &found, MPI_STATUS_IGNORE);
}

static bool holds_segment(void)
{
    char command[128];
    snprintf(command, sizeof command,
             "(cat /proc/%d/maps; ls -l /proc/%d/fd) | grep -q memfd:mpiwatch", getpid(), getpid());
    return system(command) == 0;
}

static void forks(void)
{
    exchange();
    pid_t child = fork();
    if (child == 0) {
        MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
        _exit(holds_segment());
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0 && holds_segment());
    exchange();
}

/* Long enough for the hook to do its slow work, and to try the agent again. */
static void keeps_errno(void)
{
    for (int i = 0; i < 12; i++) {
        sleep_ms(100);
        errno = EDOM;
        MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
        CHECK(errno == EDOM);
    }
}

/* It does no arithmetic of its own. As above, it lasts, and its tests come in brief streaks. */
static void keeps_float_flags(void)
{
    exchange();
    feclearexcept(FE_ALL_EXCEPT);
    for (int round = 0; round < 120; round++) {
        MPI_Request request;
        MPI_Irecv(in, 1, MPI_INT, 0, 1, WORLD, &request);
        for (int i = 0, done; i < 200; i++) {
            if (i == 198)
                MPI_Send(out, 1, MPI_INT, 0, 1, WORLD);
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
        MPI_Pcontrol(round % 8);
        sleep_ms(10);
    }
    CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
}

static MPI_Request peeked[2];

static void peek_and_free(MPI_Request *request)
{
    for (int done = 0; !done;)
        MPI_Request_get_status(*request, &done, MPI_STATUS_IGNORE);
    MPI_Request_free(request);
}

static void peek_in_handler(MPI_Comm *comm, int *error, ...) // NOLINT(readability-non-const-*)
{
    (void)comm, (void)error;
    peek_and_free(&peeked[1]);
}

/* Receives of 1, 2 and 4 ints complete with no wait, or before it. Two more are freed unseen. */
static void completes_without_waits(void)
{
    MPI_Request waited, cancelled, unseen;
    MPI_Irecv(in, 8, MPI_INT, 0, 0, WORLD, &peeked[0]);
    MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
    peek_and_free(&peeked[0]);

    MPI_Irecv(in, 8, MPI_INT, 0, 0, WORLD, &peeked[1]);
    MPI_Send(out, 2, MPI_INT, 0, 0, WORLD);
    fail_into(peek_in_handler);

    MPI_Irecv(in, 8, MPI_INT, 0, 0, WORLD, &waited);
    MPI_Send(out, 4, MPI_INT, 0, 0, WORLD);
    for (int seen = 0, done; seen < 2; seen += done)
        MPI_Request_get_status(waited, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&waited, MPI_STATUS_IGNORE);

    MPI_Irecv(in, 8, MPI_INT, 0, 0, WORLD, &cancelled);
    MPI_Cancel(&cancelled);
    MPI_Request_free(&cancelled);
    MPI_Irecv(in, 8, MPI_INT, 0, 0, WORLD, &unseen);
    MPI_Request_free(&unseen);
    MPI_Send(out, 8, MPI_INT, 0, 0, WORLD);
}

static void shows_signals(void)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        printf("%d: %d %d\n", number, sigismember(&blocked, number), action.sa_handler == SIG_DFL);
    }
}

static int find_segment(void)
{
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        char path[64], target[64] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "memfd:mpiwatch"))
            return descriptor;
    }
    return -1;
}

static int taken_descriptor;

static void check_taken_descriptor(void)
{
    struct stat facts;
    CHECK(fstat(taken_descriptor, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size == 0);
}

/* MPI would not survive the loss of its own, so this replaces only the hook's. */
static void takes_descriptor(void)
{
    taken_descriptor = find_segment();
    CHECK(dup2(open("mine", O_RDWR | O_CREAT, 0600), taken_descriptor) > STDERR_FILENO);
    atexit(check_taken_descriptor);
    exchange();
}

/* Makes 5 exchanges, then calls MPI now and then until the file "go" exists. */
static void lingers(void)
{
    for (int i = 0; i < 5; i++)
        exchange();
    CHECK(close(creat("started", 0600)) == 0);
    while (access("go", F_OK) != 0) {
        sleep_ms(20);
        MPI_Barrier(MPI_COMM_SELF);
    }
}

BURNER(burn)

/* Prints the seconds of work and of spinning, as it measured them. */
static void works_then_spins(void)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, &requests[1]);
    int done;
    double worked = 0;
    for (int i = 0; i < 100; i++) {
        double start = MPI_Wtime();
        burn(0.003);
        worked += MPI_Wtime() - start;
        MPI_Test(&requests[1], &done, MPI_STATUS_IGNORE);
    }
    double start = MPI_Wtime();
    for (unsigned i = 1; i % 1024 || MPI_Wtime() - start < 0.5; i++)
        MPI_Test(&requests[i % 8 > 0], &done, MPI_STATUS_IGNORE);
    printf("%f %f\n", worked, MPI_Wtime() - start);
    MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(exchange, MPI_THREAD_SINGLE),
        SCENARIO(mistakes, MPI_THREAD_SINGLE),
        SCENARIO(jumps, MPI_THREAD_SINGLE),
        SCENARIO(finalizes_in_handler, MPI_THREAD_SINGLE),
        SCENARIO(finalizes_in_poll, MPI_THREAD_SINGLE),
        SCENARIO(forks, MPI_THREAD_SINGLE),
        SCENARIO(keeps_errno, MPI_THREAD_SINGLE),
        SCENARIO(keeps_float_flags, MPI_THREAD_SINGLE),
        SCENARIO(completes_without_waits, MPI_THREAD_SINGLE),
        SCENARIO(shows_signals, MPI_THREAD_SINGLE),
        SCENARIO(takes_descriptor, MPI_THREAD_SINGLE),
        SCENARIO(lingers, MPI_THREAD_SINGLE),
        SCENARIO(works_then_spins, MPI_THREAD_SINGLE),
        {0},
    };
    return play(scenarios, argv[argc > 1]);
}
