/* Each rank prints the CPU time that it gave to each function, by its threads' own clocks. */
#include "burn.h"
#include "scenario.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

BURNER(alpha)
BURNER(beta)
BURNER(in_thread)
BURNER(in_callback)
BURNER(unwanted)

#define SAY(format, ...) \
    CHECK(printf("known rank=%d " format "\n", rank, __VA_ARGS__) > 0 && fflush(stdout) == 0)

static double wall_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        sleep_ms(10);
}

/* The second library is likely to get the addresses of the first. */
static double load_and_burn(int copy, double seconds)
{
    char path[4096], name[16];
    snprintf(path, sizeof path, "%s/liblate-%d.so", getenv("LIBRARIES"), copy);
    snprintf(name, sizeof name, "late_%d", copy);
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library != NULL);
    const double used_s = ((double (*)(double))dlsym(library, name))(seconds);
    dlclose(library);
    return used_s;
}

/* It shares a core, and loses a sample to a switch now and then, so it needs many. */
static void *work_in_thread(void *used_s)
{
    *(double *)used_s = in_thread(0.8);
    return NULL;
}

static void shares(void)
{
    const double first_s = load_and_burn(1, 0.3);
    const double alpha_s = alpha(0.6);
    MPI_Barrier(WORLD);
    double thread_s;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work_in_thread, &thread_s) == 0);
    const double beta_s = beta(0.2 + 0.9 * rank);
    pthread_join(thread, NULL);
    const double second_s = load_and_burn(2, 0.15);
    MPI_Barrier(WORLD);
    SAY("alpha=%f beta=%f in_thread=%f late_1=%f late_2=%f", alpha_s, beta_s, thread_s, first_s,
        second_s);
}

static int burn_on_copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag)
{
    (void)comm, (void)key, (void)state, (void)in, (void)out;
    in_callback(0.3);
    *flag = 0;
    return MPI_SUCCESS;
}

static void *burn_inside_mpi(void *unused)
{
    int key;
    MPI_Comm copy;
    MPI_Comm_create_keyval(burn_on_copy, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_delete_attr(MPI_COMM_SELF, key);
    return unused;
}

/* Calls of tens of microseconds, nearly all in libc's memcpy; then long ones in our own code. */
static void inside_mpi(void)
{
    static char in[1 << 20], out[1 << 20];
    const double start_s = thread_cpu_s();
    while (thread_cpu_s() < start_s + 0.6)
        for (int i = 0; i < 1000; i++)
            MPI_Allgather(in, sizeof in, MPI_BYTE, out, sizeof out, MPI_BYTE, MPI_COMM_SELF);
    burn_inside_mpi(NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, burn_inside_mpi, NULL) == 0);
    pthread_join(thread, NULL);
    SAY("alpha=%f", alpha(0.3));
}

/* The reads are long, so that the way in and out of the kernel takes no time to speak of. */
static void in_kernel(void)
{
    static char bytes[1 << 25];
    const int zeros = open("/dev/zero", O_RDONLY);
    const double start_s = thread_cpu_s();
    while (thread_cpu_s() < start_s + 0.5)
        CHECK(read(zeros, bytes, sizeof bytes) > 0);
    const double kernel_s = thread_cpu_s() - start_s;
    SAY("kernel=%f alpha=%f", kernel_s, alpha(0.3));
}

static void *drain_slowly(void *descriptor)
{
    static char bytes[1 << 16];
    while (read(*(int *)descriptor, bytes, sizeof bytes) > 0)
        sleep_ms(25);
    return NULL;
}

/* The last rank writes what the others send, to something slow. */
static void writes(void)
{
    static char block[1 << 18];
    int ends[2];
    pthread_t reader;
    CHECK(pipe(ends) == 0 && pthread_create(&reader, NULL, drain_slowly, ends) == 0);
    double written_s = 0;
    for (int step = 0; step < 10; step++) {
        if (rank < size - 1) {
            alpha(0.02);
            MPI_Send(block, sizeof block, MPI_BYTE, size - 1, 0, WORLD);
        }
        for (int from = 0; rank == size - 1 && from < rank; from++) {
            MPI_Recv(block, sizeof block, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
            const double start_s = wall_s();
            CHECK(write(ends[1], block, sizeof block) == sizeof block);
            written_s += wall_s() - start_s;
        }
        MPI_Barrier(WORLD);
    }
    SAY("written_s=%f", written_s);
}

/* It never calls MPI again. */
static void killed(void)
{
    await_file("go");
    const double alpha_s = alpha(getenv("OUTLASTS_RING") ? 11.5 : 0.5);
    SAY("alpha=%f late_1=%f", alpha_s, load_and_burn(1, 0.3));
    if (getenv("OUTLASTS_RING"))
        await_file("die");
    raise(SIGKILL);
}

static void pauses(void)
{
    double alpha_s = 0;
    for (int turn = 0; turn < 3; turn++) {
        unwanted(0.1);
        MPI_Pcontrol(1);
        alpha_s += alpha(0.2);
        MPI_Pcontrol(0);
    }
    unwanted(0.1);
    SAY("alpha=%f", alpha_s);
}

static void until_told(void)
{
    alpha(0.3);
    while (access("go", F_OK) != 0) {
        sleep_ms(20);
        MPI_Barrier(WORLD);
    }
    SAY("beta=%f", beta(0.4));
}

static int count_samplers(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char target[64] = "";
        count += readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
                 strstr(target, "perf_event");
    }
    CHECK(folder && closedir(folder) == 0);
    return count;
}

/* A signal would cut the sleep short. */
static void forks(void)
{
    for (int runs_another = 0; runs_another < 2; runs_another++) {
        const pid_t child = fork();
        if (child == 0) {
            unwanted(0.2);
            if (runs_another)
                execlp("true", "true", (char *)NULL);
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    CHECK(nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL) == 0);
    SAY("alpha=%f descriptors=%d", alpha(0.3), count_samplers());
}

static void forbid_sampling(unsigned verdict)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void brief(void)
{
    SAY("alpha=%f", alpha(0.3));
    MPI_Barrier(WORLD);
}

static void *doze(void *unused)
{
    pause();
    return unused;
}

/* These give a rank as many samplers as the CPUs of a large node would. */
static void start_crowd(void)
{
    pthread_t thread;
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 1 << 18) == 0);
    for (int i = 0; i < 240; i++)
        CHECK(pthread_create(&thread, &small, doze, NULL) == 0);
}

static void waits(void)
{
    while (access("go", F_OK) != 0) {
        sleep_ms(20);
        MPI_Barrier(MPI_COMM_SELF);
    }
    SAY("alpha=%f", alpha(0.1));
}

static int send_a_descriptor(void)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    *(struct cmsghdr *)control = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    const struct msghdr message = {.msg_control = control, .msg_controllen = sizeof control};
    const int sent = sendmsg(pair[0], &message, 0) == 0;
    CHECK(close(pair[0]) == 0 && close(pair[1]) == 0);
    return sent;
}

/* All ranks have made their offers by the barrier. */
static void sends_descriptors(void)
{
    const double beta_s = beta(0.1);
    MPI_Barrier(WORLD);
    SAY("beta=%f sent=%d", beta_s, send_a_descriptor());
    waits();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(shares, MPI_THREAD_FUNNELED),
                                                SCENARIO(inside_mpi, MPI_THREAD_SERIALIZED),
                                                SCENARIO(in_kernel, MPI_THREAD_SINGLE),
                                                SCENARIO(writes, MPI_THREAD_FUNNELED),
                                                SCENARIO(killed, MPI_THREAD_SINGLE),
                                                SCENARIO(pauses, MPI_THREAD_SINGLE),
                                                SCENARIO(until_told, MPI_THREAD_SINGLE),
                                                SCENARIO(forks, MPI_THREAD_SINGLE),
                                                SCENARIO(brief, MPI_THREAD_SINGLE),
                                                SCENARIO(waits, MPI_THREAD_FUNNELED),
                                                SCENARIO(sends_descriptors, MPI_THREAD_FUNNELED),
                                                {0}};
    if (getenv("CROWDED"))
        start_crowd();
    if (getenv("FILTERED"))
        forbid_sampling(SECCOMP_RET_TRAP);
    return play(scenarios, argc > 1 ? argv[1] : NULL);
}
