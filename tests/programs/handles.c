/* Handles that end, or are completed, where the hook does not expect it. All on 1 rank. */
#include "scenario.h"

#include <dlfcn.h>
#include <pthread.h>

static int out[64], in[64];

static MPI_Datatype type_of(int ints)
{
    MPI_Datatype type;
    MPI_Type_contiguous(ints, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Another type is likely to have the handle by the time that each operation ends. */
static void type_freed_early(void)
{
    MPI_Request requests[4];
    MPI_Datatype type = type_of(3);
    MPI_Irecv(in, 1, type, 0, 0, WORLD, &requests[0]);
    MPI_Isend(out, 1, type, 0, 0, WORLD, &requests[1]);
    MPI_Recv_init(in + 8, 2, type, 0, 1, WORLD, &requests[2]);
    MPI_Send_init(out, 2, type, 0, 1, WORLD, &requests[3]);
    MPI_Type_free(&type);
    type = type_of(7);
    MPI_Startall(2, &requests[2]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[2]);
    MPI_Request_free(&requests[3]);
    MPI_Type_free(&type);
}

static int finish_requests(MPI_Comm comm, int key, void *requests, void *unused)
{
    (void)comm, (void)key, (void)unused;
    int index;
    MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE);
    return MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

static void completed_in_callback(void)
{
    MPI_Request requests[3] = {MPI_REQUEST_NULL};
    MPI_Comm comm;
    int key;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finish_requests, &key, NULL);
    MPI_Comm_set_attr(comm, key, requests);
    for (int i = 1; i < 3; i++) {
        MPI_Irecv(&in[8 * (size_t)i], 8, MPI_INT, 0, 0, WORLD, &requests[i]);
        MPI_Send(out, i, MPI_INT, 0, 0, WORLD);
    }
    MPI_Comm_free(&comm);
}

static void completed_in_callback_with_locks(void)
{
    completed_in_callback();
}

/* Two receives, in a wait for more requests than the hook follows. */
static void vast_wait(void)
{
    enum { COUNT = 70000 };
    static MPI_Request requests[COUNT];
    for (int i = 0; i < COUNT; i++)
        requests[i] = MPI_REQUEST_NULL;
    for (int i = 0; i < 2; i++) {
        MPI_Irecv(&in[i], 1, MPI_INT, 0, 0, WORLD, &requests[i]);
        MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
    }
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
}

struct loan {
    MPI_Comm comm;
    MPI_Datatype type;
};

static void *send_on_loan(void *context)
{
    const struct loan *loan = context;
    /* Unlike a send's, its peers are looked up after the call. */
    MPI_Sendrecv(out, 1, loan->type, 0, 0, in, 2, MPI_INT, MPI_ANY_SOURCE, 0, loan->comm,
                 MPI_STATUS_IGNORE);
    return NULL;
}

/* With libraries/slow_queries.c behind the hook, each handle is freed while the hook asks about it.
 */
static void freed_during_questions(void)
{
    void (*await_question)(void) =
        (void (*)(void))dlsym(RTLD_DEFAULT, "slow_queries_await_question");
    struct loan loan = {.type = type_of(2)};
    pthread_t sender;
    MPI_Comm_dup(WORLD, &loan.comm);
    CHECK(await_question && pthread_create(&sender, NULL, send_on_loan, &loan) == 0);
    await_question();
    MPI_Comm_free(&loan.comm);
    await_question();
    MPI_Type_free(&loan.type);
    pthread_join(sender, NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(type_freed_early, MPI_THREAD_SINGLE),
        SCENARIO(completed_in_callback, MPI_THREAD_SINGLE),
        SCENARIO(completed_in_callback_with_locks, MPI_THREAD_MULTIPLE),
        SCENARIO(vast_wait, MPI_THREAD_SINGLE),
        SCENARIO(freed_during_questions, MPI_THREAD_MULTIPLE),
        {0},
    };
    return play(scenarios, argv[argc > 1]);
}
