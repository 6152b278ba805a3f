/* stop_witness.c - a thread that takes no signal and waits for ever. To stop or freeze a process,
 * the kernel wakes each such thread, so its CPU clock has moved before the process goes on. */
#include "agentd/rank/stop_witness.h"

#include "common/clock.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct stop_witness {
    pthread_t thread;
    clockid_t clock;
    int dismissal;
};

/* A futex would not do: cgroup v1 freezes its waiters where they lie. */
static void *await_dismissal(void *context)
{
    const struct stop_witness *witness = context;
    eventfd_t count;
    (void)TEMP_FAILURE_RETRY(eventfd_read(witness->dismissal, &count));
    return NULL;
}

static int start_thread(struct stop_witness *witness)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int failure = pthread_create(&witness->thread, NULL, await_dismissal, witness);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure ? -1 : 0;
}

struct stop_witness *stop_witness_create(void)
{
    struct stop_witness *witness = calloc(1, sizeof *witness);
    if (!witness)
        return NULL;
    witness->dismissal = eventfd(0, EFD_CLOEXEC);
    if (witness->dismissal < 0 || start_thread(witness) != 0) {
        if (witness->dismissal >= 0)
            close(witness->dismissal);
        free(witness);
        return NULL;
    }
    if (pthread_getcpuclockid(witness->thread, &witness->clock) == 0)
        return witness;
    stop_witness_destroy(witness);
    return NULL;
}

void stop_witness_destroy(struct stop_witness *witness)
{
    if (!witness)
        return;
    eventfd_write(witness->dismissal, 1);
    pthread_join(witness->thread, NULL);
    close(witness->dismissal);
    free(witness);
}

uint64_t stop_witness_mark(const struct stop_witness *witness)
{
    return witness ? clock_ns(witness->clock) : 0;
}
