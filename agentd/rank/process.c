#include "agentd/rank/process.h"

#include "agentd/rank/task_state.h"
#include "common/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WAIT_FOR_PIDFD = 3 }; /* P_PIDFD, which glibc names only since 2.36 */

struct process {
    pid_t pid;
    int pidfd;
    struct event *death;
    struct event *wake;
    uint64_t death_noticed_ns; /* 0 while it lives */
    bool has_cpu_clock;
    clockid_t cpu_clock;
};

/* Any other kind of descriptor gives EBADF. */
bool process_is_pidfd(int fd)
{
    siginfo_t info;
    return waitid((idtype_t)WAIT_FOR_PIDFD, (id_t)fd, &info, WEXITED | WNOHANG | WNOWAIT) == 0 ||
           errno == ECHILD;
}

static void note_death(struct process *process)
{
    if (!process_is_dead(process))
        process->death_noticed_ns = clock_ns(CLOCK_MONOTONIC);
}

static void on_death(evutil_socket_t fd, short what, void *context)
{
    struct process *process = context;
    (void)fd;
    (void)what;
    note_death(process);
    event_active(process->wake, EV_TIMEOUT, 0);
}

static bool has_exited(int pidfd)
{
    return poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) > 0;
}

/* The pidfd that was sent may be of any process, and the peer's pid may have been reused since its
 * death. So we open a pidfd of the pid, and use it unless the sent one then shows an exit. */
static void follow_peer(struct process *process)
{
    const int sent = process->pidfd;
    const int opened = (int)syscall(SYS_pidfd_open, process->pid, 0);
    const bool cannot_tell = opened < 0 && errno != ESRCH;
    const bool keeps_sent = sent >= 0 && (cannot_tell || has_exited(sent));
    const int spare = keeps_sent ? opened : sent;
    process->pidfd = keeps_sent ? sent : opened;
    if (spare >= 0)
        close(spare);
}

static int watch(struct process *process, struct error *err)
{
    if (process->pidfd >= 0 && !process_is_pidfd(process->pidfd)) {
        close(process->pidfd);
        process->pidfd = -1;
    }
    if (process->pidfd < 0 && process->pid <= 0)
        return error_set(err, "it sent no pidfd, and is outside the agent's PID namespace");
    if (process->pid > 0)
        follow_peer(process);
    if (process->pidfd < 0)
        return 0;
    process->death =
        event_new(event_get_base(process->wake), process->pidfd, EV_READ, on_death, process);
    if (!process->death || event_add(process->death, NULL) != 0)
        return error_set(err, "the agent cannot watch its process");
    return 0;
}

struct process *process_create(pid_t pid, int pidfd, struct event *wake, struct error *err)
{
    struct process *process = malloc(sizeof *process);
    if (!process) {
        if (pidfd >= 0)
            close(pidfd);
        error_describe(err, "out of memory");
        return NULL;
    }
    *process = (struct process){.pid = pid, .pidfd = pidfd, .wake = wake};
    if (watch(process, err) != 0) {
        process_destroy(process);
        return NULL;
    }
    process_probe(process, true);
    process->has_cpu_clock =
        pid > 0 && !process_is_dead(process) && clock_getcpuclockid(pid, &process->cpu_clock) == 0;
    return process;
}

void process_destroy(struct process *process)
{
    if (!process)
        return;
    if (process->death)
        event_free(process->death);
    if (process->pidfd >= 0)
        close(process->pidfd);
    free(process);
}

bool process_is_dead(const struct process *process)
{
    return process->death_noticed_ns != 0;
}

uint64_t process_dead_for_ns(const struct process *process)
{
    return process_is_dead(process) ? clock_ns(CLOCK_MONOTONIC) - process->death_noticed_ns : 0;
}

void process_probe(struct process *process, bool always)
{
    if (process->pidfd < 0 ? kill(process->pid, 0) != 0 && errno == ESRCH
                           : always && has_exited(process->pidfd))
        note_death(process);
}

int process_pidfd(const struct process *process)
{
    return process->pidfd;
}

uint64_t process_cpu_ns(const struct process *process)
{
    return process->has_cpu_clock ? clock_ns(process->cpu_clock) : 0;
}

struct task_times process_times(const struct process *process)
{
    if (!process->has_cpu_clock)
        return (struct task_times){0};
    const struct task_times times = task_times_of("", process->pid);
    return times.running_ns ? times : (struct task_times){.running_ns = process_cpu_ns(process)};
}

enum process_halt process_halt_of(const struct process *process)
{
    if (!process->has_cpu_clock)
        return PROCESS_NOT_HALTED;
    const char state = task_state("", process->pid);
    if (state == 'T' || ((state == 'S' || state == 'D') && task_is_frozen("", process->pid)))
        return PROCESS_STOPPED;
    return state == 't' ? PROCESS_TRACED : PROCESS_NOT_HALTED;
}
