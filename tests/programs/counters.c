/* Ranks that sleep, fault, write and share a core, and say what they measured of themselves. */
#include "held_up.h"
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

enum { DESCRIPTORS = 256 };

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void compute(double cpu_s)
{
    for (cpu_s += seconds(CLOCK_THREAD_CPUTIME_ID); seconds(CLOCK_THREAD_CPUTIME_ID) < cpu_s;)
        continue;
}

static double timed_sleep(long ms)
{
    const double began_s = seconds(CLOCK_MONOTONIC);
    sleep_ms(ms);
    return seconds(CLOCK_MONOTONIC) - began_s;
}

/* Each sleep is followed by a wait in MPI that is as long, in every other step. */
static void sleeps_by_turns(void)
{
    double slept_s = 0;
    for (int step = 0; step < 4; step++) {
        slept_s += timed_sleep(step % 2 == rank ? 100 : 200);
        MPI_Barrier(WORLD);
    }
    printf("known rank=%d slept_s=%f\n", rank, slept_s);
}

static int sleep_for_mpi(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    sleep_ms(150);
    return MPI_SUCCESS;
}

static void sleeps_in_mpi(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sleep_for_mpi, &key, NULL);
    for (int step = 0; step < 2; step++) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Comm_set_attr(comm, key, NULL);
        compute(0.1);
        MPI_Comm_free(&comm);
    }
}

static void shares_a_core(void)
{
    int cpu = sched_getcpu();
    MPI_Bcast(&cpu, 1, MPI_INT, 0, WORLD);
    cpu_set_t cpus;
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    const int had = CPU_COUNT(&cpus);
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
    MPI_Barrier(WORLD);
    const double began_s = seconds(CLOCK_MONOTONIC);
    compute(0.2);
    printf("known rank=%d cpu=%d had=%d lost_s=%f\n", rank, cpu, had,
           seconds(CLOCK_MONOTONIC) - began_s - 0.2);
    /* For a reading inside the window. One at its end is left out if the rank loses its core. */
    MPI_Barrier(MPI_COMM_SELF);
}

static void pass_through(const int ends[2], size_t bytes)
{
    static char page[4096];
    for (; bytes > 0; bytes -= sizeof page)
        CHECK(write(ends[1], page, sizeof page) == sizeof page &&
              read(ends[0], page, sizeof page) == sizeof page);
}

/* Writes a file and reads it back from storage, with a fault for each 4 KiB of it besides. */
static void use_file(size_t bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    memset(memory, 1, bytes);
    const int file = open("data", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(write(file, memory, bytes) == (ssize_t)bytes && fsync(file) == 0);
    CHECK(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) == 0);
    CHECK(pread(file, memory, bytes, 0) == (ssize_t)bytes && close(file) == 0);
}

static void moves_bytes(void)
{
    int pipe_ends[2], socket_ends[2];
    CHECK(pipe(pipe_ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends) == 0);
    pass_through(pipe_ends, 8 * MIB);
    pass_through(socket_ends, 8 * MIB);
    use_file(4 * MIB);
    for (int i = 0; i < 50; i++)
        sleep_ms(1);
    MPI_Pcontrol(0);
    use_file(8 * MIB);
    sleep_ms(200);
    MPI_Pcontrol(1);
}

static void dies(void)
{
    const double slept_s = timed_sleep(1100);
    MPI_Barrier(WORLD);
    printf("known rank=%d slept_s=%f\n", rank, slept_s);
    say_held_up();
    sleep_ms(1200);
    raise(SIGKILL);
}

static void loads(void)
{
    CHECK(dlopen(getenv("LIBRARY"), RTLD_NOW) != NULL);
}

static int is_counter(int descriptor)
{
    char path[32], target[64] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return readlink(path, target, sizeof target - 1) > 0 && strstr(target, "perf_event");
}

static int open_counters(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        count += is_counter(descriptor);
    return count;
}

static void *work(void *gate)
{
    pthread_barrier_wait(gate);
    compute(0.1);
    return NULL;
}

/* One thread is older than the counters, and one younger. A child has none of them. */
static void counts_late(void)
{
    pthread_t older, younger;
    pthread_barrier_t gate;
    pthread_barrier_init(&gate, NULL, 2);
    pthread_create(&older, NULL, work, &gate);
    CHECK(open_counters() == 0);
    sleep_ms(5100);
    MPI_Barrier(WORLD);
    CHECK(open_counters() > 0);
    const double began_s = seconds(CLOCK_MONOTONIC);
    pthread_create(&younger, NULL, work, &gate);
    pthread_join(older, NULL);
    pthread_join(younger, NULL);
    printf("known rank=%d threads_s=%f\n", rank, seconds(CLOCK_MONOTONIC) - began_s);
    int status;
    const pid_t child = fork();
    if (child == 0)
        _exit(open_counters());
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static int stolen[DESCRIPTORS];

static void check_stolen(void)
{
    eventfd_t value;
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        CHECK(!stolen[descriptor] || (eventfd_read(descriptor, &value) == 0 && value == 7));
}

/* An eventfd has the same inode as a counter, and a read would empty it. */
static void reuses_descriptors(void)
{
    CHECK(open_counters() > 0);
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++) {
        stolen[descriptor] = is_counter(descriptor);
        CHECK(!stolen[descriptor] || fcntl(descriptor, F_GETFD) == FD_CLOEXEC);
        CHECK(!stolen[descriptor] || dup2(eventfd(7, EFD_NONBLOCK), descriptor) == descriptor);
    }
    atexit(check_stolen);
}

static void forbid_counters(void)
{
    struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void has_no_counters(void)
{
    CHECK(open_counters() == 0);
}

static void gives_way(void)
{
    loads();
    sleep_ms(5100);
    MPI_Barrier(WORLD);
    has_no_counters();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(sleeps_by_turns, MPI_THREAD_SINGLE),
                                                SCENARIO(sleeps_in_mpi, MPI_THREAD_SINGLE),
                                                SCENARIO(shares_a_core, MPI_THREAD_SINGLE),
                                                SCENARIO(moves_bytes, MPI_THREAD_SINGLE),
                                                SCENARIO(dies, MPI_THREAD_SINGLE),
                                                SCENARIO(loads, MPI_THREAD_SINGLE),
                                                SCENARIO(counts_late, MPI_THREAD_FUNNELED),
                                                SCENARIO(reuses_descriptors, MPI_THREAD_SINGLE),
                                                SCENARIO(has_no_counters, MPI_THREAD_SINGLE),
                                                SCENARIO(gives_way, MPI_THREAD_SINGLE),
                                                {NULL, NULL, 0}};
    if (getenv("FILTER"))
        forbid_counters();
    say_held_up_at_exit();
    return play(scenarios, argc > 1 ? argv[1] : NULL);
}
