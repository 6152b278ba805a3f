#include "agentd/attach/fd_closer.h"

#include "common/blocking_call.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/time.h>
#include <unistd.h>

enum { USER_CLOSINGS = 16, INTERRUPT_US = 200 };

struct closing {
    LIST_ENTRY(closing) link;
    uid_t uid;
    int fd;
    struct blocking_call *blocking_call; /* NULL until a thread can be had */
};

struct fd_closer {
    LIST_HEAD(, closing) closings;
};

static void on_alarm(int signal_number)
{
    (void)signal_number;
}

struct fd_closer *fd_closer_create(struct error *err)
{
    struct fd_closer *fd_closer = calloc(1, sizeof *fd_closer);
    if (!fd_closer) {
        error_describe(err, "out of memory");
        return NULL;
    }
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    return fd_closer;
}

static void forget(struct closing *closing)
{
    LIST_REMOVE(closing, link);
    blocking_call_destroy(closing->blocking_call);
    free(closing);
}

void fd_closer_destroy(struct fd_closer *fd_closer)
{
    if (!fd_closer)
        return;
    for (struct closing *closing = LIST_FIRST(&fd_closer->closings), *next; closing;
         closing = next) {
        next = LIST_NEXT(closing, link);
        forget(closing);
    }
    free(fd_closer);
}

static void close_now(void *fd)
{
    close(*(int *)fd);
}

static bool is_done(struct closing *closing)
{
    if (!closing->blocking_call)
        closing->blocking_call = blocking_call_create(close_now, &closing->fd, sizeof closing->fd);
    return closing->blocking_call && blocking_call_await(closing->blocking_call, 0);
}

/* Without memory the descriptor is left open, which is better than to wait for it. */
void fd_closer_close(struct fd_closer *fd_closer, uid_t uid, int fd)
{
    struct closing *closing = malloc(sizeof *closing);
    if (!closing)
        return;
    *closing = (struct closing){.uid = uid, .fd = fd};
    LIST_INSERT_HEAD(&fd_closer->closings, closing, link);
    if (is_done(closing))
        forget(closing);
}

bool fd_closer_is_full(struct fd_closer *fd_closer, uid_t uid)
{
    size_t unfinished = 0;
    for (struct closing *closing = LIST_FIRST(&fd_closer->closings), *next; closing;
         closing = next) {
        next = LIST_NEXT(closing, link);
        if (is_done(closing))
            forget(closing);
        else
            unfinished += closing->uid == uid;
    }
    return unfinished >= USER_CLOSINGS;
}

/* The alarm repeats, since the first may come before the call has begun. */
void fd_closer_begin_interrupts(void)
{
    setitimer(ITIMER_REAL,
              &(struct itimerval){{.tv_usec = INTERRUPT_US}, {.tv_usec = INTERRUPT_US}}, NULL);
}

void fd_closer_end_interrupts(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}
