#include "yielding.h"

#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <ucontext.h>

static struct fiber {
    ucontext_t context;
    ucontext_t *scheduler;
    void (*function)(int number);
    enum { READY, RUNNING, ENDING, ENDED } state;
} fibers[FIBERS_MOST];

static int count, ended;
static unsigned random_state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local struct fiber *running;

__attribute__((noinline)) void fibers_yield(void)
{
    struct fiber *fiber = running;
    if (fiber)
        swapcontext(&fiber->context, fiber->scheduler);
}

static void start(void)
{
    struct fiber *fiber = running;
    fiber->function((int)(fiber - fibers));
    pthread_mutex_lock(&lock);
    fiber->state = ENDING;
    pthread_mutex_unlock(&lock);
    setcontext(fiber->scheduler);
}

// NOLINTNEXTLINE(readability-non-const-parameter)
void fibers_add(void (*function)(int number), char *stack, size_t bytes)
{
    struct fiber *fiber = &fibers[count++];
    fiber->function = function;
    fiber->state = READY;
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    makecontext(&fiber->context, start, 0);
}

static void *schedule(void *unused)
{
    ucontext_t scheduler;
    pthread_mutex_lock(&lock);
    while (ended < count) {
        struct fiber *fiber = &fibers[rand_r(&random_state) % count];
        running = fiber->state == READY ? fiber : NULL;
        if (running)
            fiber->state = RUNNING;
        pthread_mutex_unlock(&lock);
        if (running) {
            fiber->scheduler = &scheduler;
            swapcontext(&scheduler, &fiber->context);
        } else {
            sched_yield();
        }
        pthread_mutex_lock(&lock);
        if (running) {
            ended += fiber->state == ENDING;
            fiber->state = fiber->state == ENDING ? ENDED : READY;
        }
        running = NULL;
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

void fibers_run(int threads, unsigned seed)
{
    pthread_t others[FIBERS_MOST];
    random_state = seed;
    for (int i = 1; i < threads; i++)
        pthread_create(&others[i], NULL, schedule, NULL);
    schedule(NULL);
    for (int i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    count = ended = 0;
}

/* Each also yields after its work, while its handles are free and its statuses are written. */
static int yield_after(int result)
{
    fibers_yield();
    return result;
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[])
{
    int done = 0, result = MPI_SUCCESS;
    while (result == MPI_SUCCESS && !done) {
        fibers_yield(); /* first, so that the test completes the requests of a suspended call */
        result = PMPI_Testall(count, requests, &done, statuses);
    }
    return yield_after(result);
}

int MPI_Recv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    for (int found = 0; !found; fibers_yield())
        PMPI_Iprobe(source, tag, comm, &found, MPI_STATUS_IGNORE);
    return yield_after(PMPI_Recv(buffer, count, type, source, tag, comm, status));
}

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int destination, int tag,
             MPI_Comm comm)
{
    return yield_after(PMPI_Bsend(buffer, count, type, destination, tag, comm));
}

/* Mostly with no switch, so that runs of untimed tests form. */
int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    static unsigned tests;
    const int result = PMPI_Test(request, flag, status);
    return __atomic_add_fetch(&tests, 1, __ATOMIC_RELAXED) % 37 ? result : yield_after(result);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op operation,
                  MPI_Comm comm)
{
    return yield_after(PMPI_Allreduce(in, out, count, type, operation, comm));
}
