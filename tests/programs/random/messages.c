/* messages.c - all ranks go through a round's messages in one order, so blocking calls cannot
 * deadlock. A message's tag is its place in the round. */
#include "random.h"

#include <sched.h>

enum { MESSAGES = 10, REQUESTS = 2 * MESSAGES + 1, UNUSED_TAG = 99, LARGE_BYTES = 100000 };

enum mode { STANDARD, BUFFERED, SYNCHRONOUS, READY, MODES };
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
/* Those before RECV are posted before any send. */
enum receipt { IRECV, RECV_INIT, RECV, PROBE, MPROBE, IMPROBE, RECEIPTS };

#define NAMED(name)       \
    {                     \
#name, MPI_##name \
    }

static const struct {
    const char *name;
    int (*call)(const void *, int, MPI_Datatype, int, int, MPI_Comm);
} blocking_sends[MODES] = {NAMED(Send), NAMED(Bsend), NAMED(Ssend), NAMED(Rsend)};

static const struct request_send {
    const char *name;
    int (*call)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
} request_sends[FORMS][MODES] = {
    [NONBLOCKING] = {NAMED(Isend), NAMED(Ibsend), NAMED(Issend), NAMED(Irsend)},
    [PERSISTENT] = {NAMED(Send_init), NAMED(Bsend_init), NAMED(Ssend_init), NAMED(Rsend_init)}};

struct end {
    bool mine;
    int peer; /* as MPI is told it */
    int count;
    MPI_Datatype type;
    void *buffer;
    MPI_Request *request;
};

struct message {
    MPI_Comm comm;
    int tag, to;
    long bytes;
    enum mode mode;
    enum form form;
    enum receipt receipt;
    struct end send, receive;
};

static struct end end_of(const struct communicator *comm, int owner, int other, struct type type,
                         int count)
{
    int peer = other == NOBODY ? MPI_PROC_NULL : group_rank(&comm->peers, other);
    return (struct end){.mine = owner == me && (other == NOBODY || peer != NOBODY),
                        .peer = peer,
                        .count = count,
                        .type = type.handle,
                        .buffer = scratch(count * type.extent)};
}

static int draw_rank(void)
{
    return draw(12) ? draw(world_size) : NOBODY;
}

static struct message draw_message(int tag)
{
    const struct communicator *comm = communicators_draw();
    int from = draw_rank(), to = draw_rank();
    struct type sent = types_draw(), received = types_draw();
    int count = draw(draw(8) ? 20 : (int)(LARGE_BYTES / sent.extent));
    int room = (int)(count * sent.bytes / received.bytes) + 1 + draw(4);
    struct message message = {.comm = comm->handle, .tag = tag, .to = to};
    message.bytes = from == NOBODY || to == NOBODY ? 0 : count * sent.bytes;
    message.mode = draw(MODES);
    message.form = draw(monitored ? PERSISTENT : FORMS);
    message.receipt = draw(message.mode == READY || from == to ? RECV : RECEIPTS);
    message.send = end_of(comm, from, to, sent, count);
    message.receive = end_of(comm, to, from, received, room);
    if (draw(3) == 0 && from != NOBODY)
        message.receive.peer = MPI_ANY_SOURCE;
    return message;
}

static MPI_Status *draw_status(void)
{
    static MPI_Status status;
    return draw(2) ? &status : MPI_STATUS_IGNORE;
}

/* Returns the function that the bytes belong to. */
static const char *start(MPI_Request *request)
{
    if (draw(2)) {
        CALL(Start, request);
        return "Start";
    }
    CALL(Startall, 1, request);
    return "Startall";
}

#define ARGUMENTS(end)                                                                           \
    message->end.buffer, message->end.count, message->end.type, message->end.peer, message->tag, \
        message->comm

static void post_receive(const struct message *message)
{
    MPI_Request *request = message->receive.request;
    if (message->receipt == IRECV) {
        CALL(Irecv, ARGUMENTS(receive), request);
        expect_bytes("Irecv", 0, message->bytes);
        return;
    }
    if (*request == MPI_REQUEST_NULL)
        CALL(Recv_init, ARGUMENTS(receive), request);
    expect_bytes(start(request), 0, message->bytes);
}

static void send_message(const struct message *message)
{
    const char *name = blocking_sends[message->mode].name;
    if (message->form == BLOCKING) {
        expect_call(name);
        blocking_sends[message->mode].call(ARGUMENTS(send));
    } else if (*message->send.request == MPI_REQUEST_NULL) {
        const struct request_send *function = &request_sends[message->form][message->mode];
        name = function->name;
        expect_call(name);
        function->call(ARGUMENTS(send), message->send.request);
    }
    if (message->form == PERSISTENT)
        name = start(message->send.request);
    expect_message(name, message->to, message->bytes);
}

static void receive_message(const struct message *message)
{
    const struct end *end = &message->receive;
    MPI_Message match;
    if (message->receipt == MPROBE) {
        CALL(Mprobe, end->peer, message->tag, message->comm, &match, draw_status());
        CALL(Mrecv, end->buffer, end->count, end->type, &match, draw_status());
        expect_bytes("Mrecv", 0, message->bytes);
    } else if (message->receipt == IMPROBE) {
        for (int found = 0; !found; sched_yield())
            CALL(Improbe, end->peer, message->tag, message->comm, &found, &match, draw_status());
        CALL(Imrecv, end->buffer, end->count, end->type, &match, end->request);
        expect_bytes("Imrecv", 0, message->bytes);
    } else {
        if (message->receipt == PROBE)
            CALL(Probe, end->peer, message->tag, message->comm, draw_status());
        CALL(Recv, ARGUMENTS(receive), draw_status());
        expect_bytes("Recv", 0, message->bytes);
    }
}

/* Makes one completion call. Returns whether that showed all requests to be complete. */
static bool complete_some(MPI_Request *requests)
{
    MPI_Status kept[REQUESTS], *statuses = draw(2) ? kept : MPI_STATUSES_IGNORE;
    int indices[REQUESTS], done, index;
    switch (draw(9)) {
    case 0:
        CALL(Wait, &requests[draw(REQUESTS)], draw_status());
        return false;
    case 1:
        CALL(Test, &requests[draw(REQUESTS)], &done, draw_status());
        return false;
    case 2:
        CALL(Request_get_status, requests[draw(REQUESTS)], &done, kept);
        return false;
    case 3:
        CALL(Waitany, REQUESTS, requests, &index, draw_status());
        return index == MPI_UNDEFINED;
    case 4:
        CALL(Testany, REQUESTS, requests, &index, &done, draw_status());
        return done && index == MPI_UNDEFINED;
    case 5:
        CALL(Waitsome, REQUESTS, requests, &done, indices, statuses);
        return done == MPI_UNDEFINED;
    case 6:
        CALL(Testsome, REQUESTS, requests, &done, indices, statuses);
        return done == MPI_UNDEFINED;
    case 7:
        CALL(Testall, REQUESTS, requests, &done, statuses);
        return done;
    default:
        CALL(Waitall, REQUESTS, requests, statuses);
        return true;
    }
}

static void exchange(const struct message *messages, MPI_Request *requests)
{
    const struct message *end = messages + MESSAGES;
    for (const struct message *message = messages; message < end; message++) {
        if (message->receive.mine && message->receipt < RECV)
            post_receive(message);
    }
    CALL(Barrier, MPI_COMM_WORLD);
    for (const struct message *message = messages; message < end; message++) {
        if (message->send.mine)
            send_message(message);
        if (message->receive.mine && message->receipt >= RECV)
            receive_message(message);
    }
    if (draw(3) == 0) {
        MPI_Request *vain = &requests[REQUESTS - 1];
        CALL(Irecv, scratch(8), 8, MPI_BYTE, MPI_ANY_SOURCE, UNUSED_TAG, messages->comm, vain);
        CALL(Cancel, vain);
    }
    while (!complete_some(requests))
        continue;
}

void messages_round(void)
{
    struct message messages[MESSAGES];
    MPI_Request requests[REQUESTS];
    for (int i = 0; i < REQUESTS; i++)
        requests[i] = MPI_REQUEST_NULL;
    for (int i = 0; i < MESSAGES; i++) {
        messages[i] = draw_message(i);
        messages[i].send.request = &requests[i];
        messages[i].receive.request = &requests[MESSAGES + i];
    }
    for (int repeats = 1 + draw(2); repeats; repeats--)
        exchange(messages, requests);
    for (int i = 0; i < REQUESTS; i++) {
        if (requests[i] != MPI_REQUEST_NULL)
            CALL(Request_free, &requests[i]);
    }
}

void messages_shift(void)
{
    const struct communicator *comm = communicators_draw();
    struct type type = types_draw();
    int count = draw(20), size = comm->local.size, rank = group_rank(&comm->local, me);
    bool replace = draw(2);
    int distance = draw(size), to = (rank + distance) % size,
        from = (rank + size - distance) % size;
    if (comm->inter)
        to = from = rank < comm->peers.size ? rank : MPI_PROC_NULL;
    void *buffer = scratch(count * type.extent);
    if (replace)
        CALL(Sendrecv_replace, buffer, count, type.handle, to, MESSAGES, from, MESSAGES,
             comm->handle, draw_status());
    else
        CALL(Sendrecv, buffer, count, type.handle, to, MESSAGES, scratch((count + 1) * type.extent),
             count + 1, type.handle, from, MESSAGES, comm->handle, draw_status());
    if (to == MPI_PROC_NULL)
        return;
    const char *name = replace ? "Sendrecv_replace" : "Sendrecv";
    expect_message(name, comm->peers.world[to], count * type.bytes);
    expect_bytes(name, 0, count * type.bytes);
}
