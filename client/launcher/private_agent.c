/* private_agent.c - all launchers of a node race to bind one abstract name. The winner hands the
 * socket to a new agent, so the others can connect before it has even started. An agent may be
 * leaving just as we connect, or may fail to start; both close the connection without a reply. */
#include "client/launcher/private_agent.h"

#include "common/address.h"
#include "common/path.h"
#include "common/text.h"
#include "common/units.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SOCKET_VARIABLE "MPIWATCH_SOCKET"

enum {
    PASSED_FD = 3, /* systemd's protocol for handing a socket to a daemon */
    TIMEOUT_S = 5,
    HOLD_ATTEMPTS = 8,
    MAX_CPUS = 8192,
};

static int connect_to(const char *path, int flags)
{
    struct sockaddr_un name;
    const socklen_t length = address_of_path(path, &name);
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    if (fd < 0)
        return -1;
    const struct timeval timeout = {.tv_sec = TIMEOUT_S};
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
        connect(fd, (const struct sockaddr *)&name, length) == 0)
        return fd;
    const int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

bool site_agent_listens(void)
{
    const char *path = getenv(SOCKET_VARIABLE);
    const int fd = connect_to(path && *path ? path : OFFER_DEFAULT_SOCKET, SOCK_NONBLOCK);
    if (fd < 0)
        return errno == EAGAIN;
    close(fd);
    return true;
}

/* The agent closes all other descriptors, since mpirun waits until every copy of a rank's pipes and
 * sockets is closed. */
static void keep_only(int listener)
{
    dup2(listener, PASSED_FD);
    fcntl(PASSED_FD, F_SETFD, 0);
    const int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < PASSED_FD; fd++)
        dup2(null, fd);
    DIR *open_files = opendir("/proc/self/fd");
    if (!open_files)
        return;
    for (const struct dirent *entry; (entry = readdir(open_files));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > PASSED_FD)
            fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    closedir(open_files);
}

/* We may be bound to a rank's core. The kernel narrows this to the job's own CPUs. */
static void leave_core(void)
{
    cpu_set_t all[MAX_CPUS / CPU_SETSIZE];
    memset(all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, all);
}

static _Noreturn void become_agent(const char *program, const char *folder, int listener)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    keep_only(listener);
    leave_core();
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    unsetenv("LD_PRELOAD");
    unsetenv("LISTEN_FDNAMES");
    unsetenv("NOTIFY_SOCKET");
    if (setenv("LISTEN_PID", pid, 1) == 0 && setenv("LISTEN_FDS", "1", 1) == 0)
        execl(program, program, "--results", folder, (char *)NULL);
    _exit(EXIT_FAILED);
}

/* The agent is daemonised, with a session of its own, so that it outlives a rank's process
 * group. */
static int start_agent(const char *name, const char *folder, struct error *err)
{
    char program[PATH_MAX];
    if (path_installed("bin/mpiwatch-agentd", program, err) != 0)
        return -1;
    const int listener = address_listen_path(name, SOCK_SEQPACKET, 0, err);
    if (listener < 0)
        return errno == EADDRINUSE ? 0 : -1;
    const pid_t middle = fork();
    if (middle == 0) {
        setsid();
        if (fork() == 0)
            become_agent(program, folder, listener);
        _exit(EXIT_DONE);
    }
    const int cause = errno;
    close(listener);
    if (middle < 0)
        return error_set(err, "cannot start %s: %s", program, strerror(cause));
    waitpid(middle, NULL, 0);
    return 0;
}

enum answer { ANSWERED, CLOSED, UNANSWERED };

static enum answer ask(int fd, enum offer_kind kind, struct offer_reply *reply)
{
    const struct offer offer = {OFFER_MAGIC, kind};
    if (send(fd, &offer, sizeof offer, MSG_NOSIGNAL) != sizeof offer)
        return CLOSED;
    const ssize_t length = TEMP_FAILURE_RETRY(recv(fd, reply, sizeof *reply, 0));
    reply->failure[sizeof reply->failure - 1] = '\0';
    return length == sizeof *reply ? ANSWERED : length < 0 && errno == EAGAIN ? UNANSWERED : CLOSED;
}

/* An agent that is slow to start, from a busy file system say, will still find the hold and the
 * offers in its queue, so the job need not wait any longer for it. */
static int join_agent(const char *name)
{
    const int fd = connect_to(name, 0);
    struct offer_reply reply;
    if (fd < 0 || (address_peer_is_our_user(fd) && ask(fd, OFFER_HOLD, &reply) != CLOSED))
        return fd;
    close(fd);
    return -1;
}

int private_agent_hold(const struct collection *collection, struct error *err)
{
    char name[sizeof((struct address){0}.path)];
    const size_t folder_part =
        (size_t)snprintf(name, sizeof name, "@mpiwatch/%u/%016" PRIx64 "/", geteuid(),
                         text_hash(TEXT_HASH_START, collection->folder));
    /* A launcher above us on this node may have an agent for this folder already. */
    const char *outer = getenv(SOCKET_VARIABLE);
    int hold = outer && strncmp(outer, name, folder_part) == 0 ? join_agent(outer) : -1;
    if (hold >= 0)
        return hold;
    /* An agent is never shared between launches: Slurm ends it with the step that started it. */
    const struct launch *launch = &collection->launch;
    snprintf(name + folder_part, sizeof name - folder_part, "%016" PRIx64,
             text_hash(launch->key ^ launch->invocation, launch->job));
    if (setenv(SOCKET_VARIABLE, name, 1) != 0)
        return error_set(err, "out of memory");
    for (uint32_t attempt = 0; attempt < HOLD_ATTEMPTS; attempt++) {
        if (start_agent(name, collection->folder, err) != 0)
            return -1;
        hold = join_agent(name);
        if (hold >= 0)
            return hold;
        nanosleep(&(struct timespec){.tv_nsec = (int64_t)(NS_PER_MS << attempt)}, NULL);
    }
    return error_set(err, "the agent did not start; try 'mpiwatch-agentd --version' on this node");
}

int private_agent_release(int hold, struct offer_reply *reply, struct error *err)
{
    /* Discard a late reply to the hold, which would be mistaken for the reply to the release. */
    recv(hold, reply, sizeof *reply, MSG_DONTWAIT);
    const enum answer answer = ask(hold, OFFER_RELEASE, reply);
    close(hold);
    if (answer == CLOSED)
        return error_set(err, "the agent ended early");
    if (answer == UNANSWERED)
        return error_set(err, "the agent did not finish writing within %d s", TIMEOUT_S);
    return *reply->failure ? error_set(err, "%s", reply->failure) : 0;
}
