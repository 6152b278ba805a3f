/* messages.c - the point-to-point patterns. */
#include "planted.h"

#include <sched.h>
#include <stdint.h>
#include <string.h>

enum { MOST_MESSAGES = MOST_RANKS * MOST_TAGS };

/* In each step one such message goes each way. */
static struct message {
    int peer, tag;
} messages[MOST_MESSAGES];
static int count;
/* The receives, then the sends. */
static MPI_Request requests[2 * MOST_MESSAGES];
static int order[2 * MOST_MESSAGES];
/* Steps take turns on these, so that no wildcard matches a message of the next step. */
static MPI_Comm turns[2];
static bool is_persistent;
static uint64_t entropy;

static char *slot(char *buffer, int message)
{
    return buffer + (size_t)message * (size_t)plan.bytes;
}

static void shuffle(int length)
{
    for (int i = 0; i < length; i++) {
        entropy = entropy * 6364136223846793005U + 1442695040888963407U;
        const int other = (int)((entropy >> 33) % (uint64_t)(i + 1));
        order[i] = order[other];
        order[other] = i;
    }
}

void messages_start(void)
{
    entropy = (uint64_t)plan.seed * MOST_RANKS + (uint64_t)rank;
    for (int distance = 1; distance < size; distance++)
        if (plan.all_peers || distance == 1 || distance == size - 1)
            for (int tag = 0; tag < plan.tags; tag++)
                messages[count++] = (struct message){(rank + distance) % size, tag};
    for (int turn = 0; turn < 2; turn++)
        MPI_Comm_dup(MPI_COMM_WORLD, &turns[turn]);
    is_persistent = strcmp(plan.pattern, "persistent") == 0;
    for (int i = 0; is_persistent && i < count; i++) {
        MPI_Recv_init(slot(incoming, i), plan.bytes, MPI_BYTE, messages[i].peer, messages[i].tag,
                      MPI_COMM_WORLD, &requests[i]);
        MPI_Send_init(slot(outgoing, i), plan.bytes, MPI_BYTE, messages[i].peer, messages[i].tag,
                      MPI_COMM_WORLD, &requests[count + i]);
    }
}

void messages_finish(void)
{
    for (int i = 0; is_persistent && i < 2 * count; i++)
        MPI_Request_free(&requests[i]);
    for (int turn = 0; turn < 2; turn++)
        MPI_Comm_free(&turns[turn]);
}

static void post_receives(void)
{
    for (int i = 0; i < count; i++)
        MPI_Irecv(slot(incoming, i), plan.bytes, MPI_BYTE, messages[i].peer, messages[i].tag,
                  MPI_COMM_WORLD, &requests[i]);
}

static void post_sends(MPI_Comm communicator)
{
    shuffle(count);
    for (int i = 0; i < count; i++)
        MPI_Isend(slot(outgoing, i), plan.bytes, MPI_BYTE, messages[order[i]].peer,
                  messages[order[i]].tag, communicator, &requests[count + i]);
}

static void complete(void)
{
    const int all = 2 * count;
    int done = 0;
    if (is_variant("waitall")) {
        MPI_Waitall(all, requests, MPI_STATUSES_IGNORE);
    } else if (is_variant("waitany")) {
        for (int i = 0; i < all; i++)
            MPI_Waitany(all, requests, &done, MPI_STATUS_IGNORE);
    } else if (is_variant("waitsome")) {
        for (int left = all; left > 0; left -= done)
            MPI_Waitsome(all, requests, &done, order, MPI_STATUSES_IGNORE);
    } else if (is_variant("wait")) {
        shuffle(all);
        for (int i = 0; i < all; i++)
            MPI_Wait(&requests[order[i]], MPI_STATUS_IGNORE);
    } else {
        fail(plan.variant);
    }
}

static void shift_each_way(void)
{
    for (int i = 0; i < count; i++)
        MPI_Sendrecv(outgoing, plan.bytes, MPI_BYTE, messages[i].peer, messages[i].tag, incoming,
                     plan.bytes, MPI_BYTE, (2 * rank - messages[i].peer + size) % size,
                     messages[i].tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void halo_step(void)
{
    if (is_variant("sendrecv")) {
        work();
        shift_each_way();
        return;
    }
    if (!plan.overlap)
        work();
    post_receives();
    post_sends(MPI_COMM_WORLD);
    if (plan.overlap)
        work();
    complete();
}

void persistent_step(void)
{
    if (!plan.overlap)
        work();
    MPI_Startall(count, requests);
    for (int i = 0; i < count; i++)
        MPI_Start(&requests[count + i]);
    if (plan.overlap)
        work();
    complete();
}

static void receive_found(const MPI_Status *found, MPI_Comm communicator)
{
    MPI_Recv(incoming, plan.bytes, MPI_BYTE, found->MPI_SOURCE, found->MPI_TAG, communicator,
             MPI_STATUS_IGNORE);
}

static void receive_any(int i, MPI_Comm communicator)
{
    MPI_Status found;
    MPI_Message message;
    requests[i] = MPI_REQUEST_NULL;
    if (is_variant("recv")) {
        MPI_Recv(incoming, plan.bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, communicator,
                 MPI_STATUS_IGNORE);
    } else if (is_variant("irecv")) {
        MPI_Irecv(slot(incoming, i), plan.bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG,
                  communicator, &requests[i]);
    } else if (is_variant("probe")) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, communicator, &found);
        receive_found(&found, communicator);
    } else if (is_variant("mprobe")) {
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, communicator, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(incoming, plan.bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    } else {
        fail(plan.variant);
    }
}

void wildcard_step(void)
{
    work();
    post_sends(turns[step % 2]);
    for (int i = 0; i < count; i++)
        receive_any(i, turns[step % 2]);
    MPI_Waitall(2 * count, requests, MPI_STATUSES_IGNORE);
}

/* Returns how many of the step's requests or messages it finished. */
static int poll_once(int finished)
{
    const int all = 2 * count;
    int flag = 0, index;
    MPI_Status found;
    if (is_variant("test") || (is_variant("iprobe") && finished >= count)) {
        MPI_Test(&requests[finished], &flag, MPI_STATUS_IGNORE);
    } else if (is_variant("testany")) {
        MPI_Testany(all, requests, &index, &flag, MPI_STATUS_IGNORE);
    } else if (is_variant("testsome")) {
        MPI_Testsome(all, requests, &flag, order, MPI_STATUSES_IGNORE);
    } else if (is_variant("testall")) {
        MPI_Testall(all, requests, &flag, MPI_STATUSES_IGNORE);
        return flag ? all : 0;
    } else if (is_variant("iprobe")) {
        MPI_Iprobe(messages[finished].peer, MPI_ANY_TAG, MPI_COMM_WORLD, &flag, &found);
        if (flag)
            receive_found(&found, MPI_COMM_WORLD);
    } else {
        fail(plan.variant);
    }
    return flag;
}

void poll_step(void)
{
    work();
    if (!is_variant("iprobe"))
        post_receives();
    post_sends(MPI_COMM_WORLD);
    for (int finished = 0; finished < 2 * count;) {
        const int more = poll_once(finished);
        finished += more;
        if (more == 0 && plan.pause_us > 0)
            sleep_us(plan.pause_us);
        else if (more == 0 && plan.pause_us < 0)
            sched_yield();
    }
}

/* Rank 0 hands out tasks, does one itself, and takes the results as they come. */
void farm_step(void)
{
    if (rank > 0) {
        MPI_Recv(incoming, plan.bytes, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        work();
        MPI_Send(outgoing, plan.bytes, MPI_BYTE, 0, step % plan.tags, MPI_COMM_WORLD);
        return;
    }
    for (int worker = 1; worker < size; worker++)
        MPI_Send(outgoing, plan.bytes, MPI_BYTE, worker, step % plan.tags, MPI_COMM_WORLD);
    work();
    for (int worker = 1; worker < size; worker++)
        receive_any(worker - 1, MPI_COMM_WORLD);
    MPI_Waitall(size - 1, requests, MPI_STATUSES_IGNORE);
}

/* The sends are synchronous, so a stage that is late holds up those before it too. */
void pipeline_step(void)
{
    const int next = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    const int previous = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    const int tag = step % plan.tags;
    work();
    requests[0] = MPI_REQUEST_NULL;
    if (is_variant("ssend"))
        MPI_Ssend(outgoing, plan.bytes, MPI_BYTE, next, tag, MPI_COMM_WORLD);
    else
        MPI_Issend(outgoing, plan.bytes, MPI_BYTE, next, tag, MPI_COMM_WORLD, &requests[0]);
    MPI_Recv(incoming, plan.bytes, MPI_BYTE, previous, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}
