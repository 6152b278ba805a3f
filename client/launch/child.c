/* child.c - a signal sent to us alone must be passed on, but one sent to the process group (a
 * terminal, mpirun) or to every process of a step (Slurm) has reached the command already, and a
 * second SIGINT or SIGUSR1 means something else to many programs. The kernel does not say which it
 * was. So a witness, a process that only holds signals pending, is asked whether it got one too. */
#include "client/launch/child.h"

#include "common/log.h"
#include "common/units.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
    /* How long a sender may take to go through a step's processes one by one. */
    WITNESS_WAIT_MS = 50,
};

struct witness {
    pid_t pid;
    int channel;
};

struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

void child_become(char *const argv[])
{
    execvp(argv[0], argv);
    const int cause = errno;
    const bool is_here = cause == ENOENT && !strchr(argv[0], '/') && access(argv[0], X_OK) == 0;
    log_line("cannot run %s: %s%s%s", argv[0], strerror(cause), is_here ? "; try ./" : "",
             is_here ? argv[0] : "");
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

/* Job control and faults keep their usual effect on us. */
static sigset_t handled_signals(void)
{
    static const int own[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGSEGV,
                              SIGBUS,  SIGFPE,  SIGILL,  SIGTRAP, SIGSYS};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        sigdelset(&set, own[i]);
    return set;
}

static pid_t fork_bound_to_us(void)
{
    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(EXIT_FAILED);
    }
    return pid;
}

pid_t child_fork_bystander(void)
{
    sigset_t blocked = handled_signals();
    sigaddset(&blocked, SIGTTOU); /* its writing to the terminal must not stop a background job */
    sigset_t usual;
    sigprocmask(SIG_BLOCK, &blocked, &usual);
    const pid_t pid = fork_bound_to_us();
    if (pid != 0)
        sigprocmask(SIG_SETMASK, &usual, NULL);
    return pid;
}

void child_stop_bystander(pid_t pid)
{
    if (pid > 0) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
}

static _Noreturn void witness_serve(int channel)
{
    prctl(PR_SET_NAME, "signal-witness"); /* so that `pkill mpiwatch` passes it by */
    for (uint8_t number; recv(channel, &number, 1, 0) == 1;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        const struct timespec wait = {.tv_nsec = WITNESS_WAIT_MS * NS_PER_MS};
        const uint8_t seen = sigtimedwait(&one, NULL, &wait) == number;
        send(channel, &seen, 1, MSG_NOSIGNAL);
    }
    _exit(EXIT_DONE);
}

/* Without a witness, every signal is passed on. */
static struct witness witness_start(void)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return (struct witness){-1, -1};
    const pid_t pid = fork_bound_to_us();
    if (pid == 0)
        witness_serve(pair[1]);
    close(pair[1]);
    return (struct witness){pid, pair[0]};
}

static bool witness_saw(struct witness witness, int signal_number)
{
    uint8_t byte = (uint8_t)signal_number;
    return send(witness.channel, &byte, 1, MSG_NOSIGNAL) == 1 &&
           recv(witness.channel, &byte, 1, 0) == 1 && byte;
}

static void witness_stop(struct witness witness)
{
    child_stop_bystander(witness.pid);
    if (witness.channel >= 0)
        close(witness.channel);
}

static void restore(const struct inheritance *inheritance)
{
    sigaction(SIGCHLD, &inheritance->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
}

/* A command that made a process group of its own, as `timeout` does, misses the signals that our
 * group gets. Without us it would have led our group, and got them. */
static void pass_on(pid_t child, struct witness witness, int signal_number)
{
    if (!witness_saw(witness, signal_number))
        kill(child, signal_number);
    else if (getpgid(child) == child)
        killpg(child, signal_number);
}

static void pass_signals_until_end(pid_t child, const sigset_t *handled, int *wait_status)
{
    const struct witness witness = witness_start();
    while (waitpid(child, wait_status, WNOHANG) == 0) {
        const int number = sigwaitinfo(handled, NULL);
        if (number > 0 && number != SIGCHLD)
            pass_on(child, witness, number);
    }
    witness_stop(witness);
    /* What is still pending was meant for the command. */
    while (sigtimedwait(handled, NULL, &(struct timespec){0}) > 0) {
    }
}

int child_run(char *const argv[], int *wait_status, struct error *err)
{
    const sigset_t handled = handled_signals();
    struct inheritance inheritance;
    sigprocmask(SIG_BLOCK, &handled, &inheritance.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance.on_child);
    const pid_t child = fork_bound_to_us();
    if (child == 0) {
        restore(&inheritance);
        child_become(argv);
    }
    if (child > 0)
        pass_signals_until_end(child, &handled, wait_status);
    else
        error_describe(err, "cannot start %s: %s", argv[0], strerror(errno));
    restore(&inheritance);
    return child > 0 ? 0 : -1;
}

bool child_never_ran(int wait_status)
{
    return WIFEXITED(wait_status) && (WEXITSTATUS(wait_status) == STATUS_NOT_FOUND ||
                                      WEXITSTATUS(wait_status) == STATUS_NOT_EXECUTABLE);
}

void child_end_alike(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        exit(WEXITSTATUS(wait_status));
    const int number = WTERMSIG(wait_status);
    fflush(NULL);
    prctl(PR_SET_DUMPABLE, 0); /* our core would overwrite the command's */
    signal(number, SIG_DFL);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    raise(number);
    _exit(128 + number);
}
