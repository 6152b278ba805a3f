/* Another thread keeps one of the loader's locks until the main thread has made its MPI calls, all
 * for the first time. The variable PLUGIN names a library whose constructor calls keep_lock. */
#include "scenario.h"

#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t is_kept, may_leave;

__attribute__((visibility("default"))) void keep_lock(void);
void keep_lock(void)
{
    sem_post(&is_kept);
    sem_wait(&may_leave);
}

static int keep_lock_in_callback(struct dl_phdr_info *module, size_t bytes, void *context)
{
    (void)module, (void)bytes, (void)context;
    keep_lock();
    return 1;
}

static void *list_modules(void *unused)
{
    dl_iterate_phdr(keep_lock_in_callback, NULL);
    return unused;
}

static void *open_plugin(void *unused)
{
    CHECK(dlopen(getenv("PLUGIN"), RTLD_NOW) != NULL);
    return unused;
}

static int call_mpi(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    return MPI_Barrier(MPI_COMM_SELF);
}

static __attribute__((noinline)) void reduce_for(double seconds)
{
    static double values[1 << 16];
    for (const double start = MPI_Wtime(); MPI_Wtime() - start < seconds;)
        MPI_Allreduce(values, values + (1 << 15), 1 << 15, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
}

static int stop_at_once(struct dl_phdr_info *module, size_t bytes, void *context)
{
    (void)module, (void)bytes, (void)context;
    return 1;
}

/* The thread that keeps the lock may as well be in the hook. */
static void list_modules_in_child(void)
{
    int status;
    const pid_t child = fork();
    if (child == 0) {
        alarm(30);
        _exit(!dl_iterate_phdr(stop_at_once, NULL));
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void call_while(void *(*keep)(void *))
{
    MPI_Comm ring;
    MPI_Cart_create(WORLD, 1, &size, &(int){1}, 0, &ring); /* Open MPI opens a library for it */
    sem_init(&is_kept, 0, 0);
    sem_init(&may_leave, 0, 0);
    alarm(30);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, keep, NULL) == 0);
    sem_wait(&is_kept);

    int key, sent = 1, received[2];
    MPI_Pcontrol(5);
    MPI_Neighbor_allgather(&sent, 1, MPI_INT, received, 1, MPI_INT, ring);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, call_mpi, &key, NULL);
    MPI_Comm_set_attr(ring, key, NULL);
    MPI_Comm_free(&ring);
    reduce_for(1.1); /* past the work of once a second */

    list_modules_in_child();
    sem_post(&may_leave);
    pthread_join(thread, NULL);
    reduce_for(0.4);
}

static void in_callback(void)
{
    call_while(list_modules);
}

static void in_constructor(void)
{
    call_while(open_plugin);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(in_callback, MPI_THREAD_FUNNELED),
        SCENARIO(in_constructor, MPI_THREAD_FUNNELED),
        {0},
    };
    return play(scenarios, argv[argc > 1]);
}
