/* causes.c - a step's work, and what is done to a rank so that the run loses time. */
#include "planted.h"

#include "../burn.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Large and direct, so that a write waits for the disk and takes little of the CPU. */
enum { BLOCK_BYTES = 16 << 20, BLOCK_ALIGNMENT = 4096 };

static const char FILE_NAME[] = "planted.data";
static _Alignas(BLOCK_ALIGNMENT) char block[BLOCK_BYTES];
static int file = -1, helper_pipe = -1;
static MPI_File mpi_file;
static pid_t helper;

/* Open MPI calls this when it is idle. A nap leaves the cores to the ranks that have work. */
__attribute__((visibility("default"))) int sched_yield(void)
{
    static int (*next)(void);
    if (!next)
        next = (int (*)(void))dlsym(RTLD_NEXT, "sched_yield");
    if (plan.nap_us == 0)
        return next();
    sleep_us(plan.nap_us);
    return 0;
}

static bool is_burden(const char *name)
{
    return strcmp(plan.burden, name) == 0;
}

static bool is_culprit(void)
{
    return plan.period > 0 ? step / plan.period % size == rank : plan.culprits >> rank & 1;
}

static void bind_to(int nth)
{
    cpu_set_t allowed, chosen;
    CPU_ZERO(&chosen);
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        fail("the list of CPUs");
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && nth-- == 0)
            CPU_SET(cpu, &chosen);
    if (sched_setaffinity(0, sizeof chosen, &chosen) != 0)
        fail("so many CPUs");
}

/* Returns in both processes: in the helper, once causes_start has been called. */
static bool become_helper(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        fail("a pipe");
    helper = fork();
    if (helper < 0)
        fail("another process");
    close(ends[helper > 0 ? 0 : 1]);
    if (helper > 0) {
        helper_pipe = ends[1];
        return false;
    }
    char go;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || read(ends[0], &go, 1) != 1)
        _exit(1);
    return true;
}

void causes_before_init(void)
{
    const char *text = getenv("OMPI_COMM_WORLD_RANK");
    const pid_t self = getpid();
    rank = text ? (int)strtol(text, NULL, 10) : 0;
    if (is_burden("write") || is_burden("mpi_write"))
        memset(block, 1, sizeof block);
    if (plan.cpus > 0)
        bind_to(rank % plan.cpus);
    if (plan.stop_ms > 0 && become_helper()) {
        sleep_us(plan.stop_after_ms * 1000L);
        kill(self, SIGSTOP);
        sleep_us(plan.stop_ms * 1000L);
        kill(self, SIGCONT);
        _exit(0);
    }
    if (is_burden("intruder") && is_culprit() && become_helper())
        for (;;)
            CHURN(1000000)
}

void causes_start(void)
{
    if (is_burden("write") && is_culprit()) {
        file = open(FILE_NAME, O_WRONLY | O_CREAT | O_DSYNC | O_CLOEXEC, 0600);
        if (file < 0)
            fail(FILE_NAME);
        unlink(FILE_NAME);
        fcntl(file, F_SETFL, O_DIRECT); /* where the file system has it */
    }
    if (is_burden("mpi_write") &&
        MPI_File_open(MPI_COMM_WORLD, FILE_NAME,
                      MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                      &mpi_file) != MPI_SUCCESS)
        fail(FILE_NAME);
    if (helper > 0 && write(helper_pipe, "", 1) != 1)
        fail("a pipe");
}

void causes_finish(void)
{
    if (helper > 0)
        kill(helper, SIGKILL);
    if (file >= 0)
        close(file);
    if (is_burden("mpi_write"))
        MPI_File_close(&mpi_file);
}

/* By the thread's CPU clock, so that it takes longer on a shared core, as real work does. */
static double compute(int microseconds)
{
    const double start_s = thread_cpu_s();
    double used_s = 0;
    while (used_s < microseconds / 1e6) {
        CHURN(10000)
        used_s = thread_cpu_s() - start_s;
    }
    return used_s;
}

static void write_block(void)
{
    if (file >= 0 ? pwrite(file, block, sizeof block, 0) != sizeof block
                  : MPI_File_write_at(mpi_file, (MPI_Offset)rank * BLOCK_BYTES, block, BLOCK_BYTES,
                                      MPI_BYTE, MPI_STATUS_IGNORE) != MPI_SUCCESS)
        fail(FILE_NAME);
}

static double bear_burden(void)
{
    if (is_burden("work"))
        return compute(plan.burden_us);
    const double start_s = now_s(), awake_s = thread_cpu_s() + queued_s();
    if (is_burden("sleep"))
        sleep_us(plan.burden_us);
    while (now_s() - start_s < plan.burden_us / 1e6)
        write_block();
    const double taken_s = now_s() - start_s;
    account.blocked_s += taken_s - (thread_cpu_s() + queued_s() - awake_s);
    return taken_s;
}

void work(void)
{
    if (plan.work_us == 0) {
        CHURN(50)
        return;
    }
    const double work_s = compute(plan.work_us);
    account.work_s += work_s;
    if (plan.burden_us > 0 && is_culprit()) {
        const double burden_s = bear_burden();
        account.burden_s += burden_s;
        account.turn_s += work_s + burden_s;
    }
}
