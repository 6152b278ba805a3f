#include "agentd/private_agent.h"

#include "agentd/attach/listener.h"
#include "agentd/base/event_loop.h"
#include "agentd/deliver/order_file.h"
#include "agentd/deliver/results_file.h"
#include "agentd/rank/fd_store.h"
#include "common/text.h"
#include "proto/offer.h"
#include "proto/trace_order.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#define FIRST_HOLD_NS (10 * NS_PER_S)

/* While other ranks still run, the releases within this time share one detail. */
#define RELEASE_GATHER_NS (50 * NS_PER_MS)

struct hold {
    LIST_ENTRY(hold) link;
    struct agent *agent;
    struct event *readable;
    bool awaits_reply;
};

struct agent {
    struct event_loop *loop;
    struct results_file *results;
    struct stop_witness *witness;
    struct node_ranks *node_ranks;
    struct listener *listener;
    struct loss_log loss_log;
    LIST_HEAD(, hold) holds;
    struct event *first_hold; /* pending until it comes, or is given up */
    struct event *gathered;
    struct event *maybe_idle;
    const char *folder;
    struct event *order_poll;
    uint64_t last_order_unix_ns;
};

static void reply(const struct agent *agent, int fd)
{
    struct offer_reply answer = {.ranks_seen = node_ranks_census(agent->node_ranks).ranks_seen};
    const char *failure = results_file_failure(agent->results);
    text_to_utf8(*failure ? failure : agent->loss_log.latest.text, answer.failure,
                 sizeof answer.failure);
    /* The result is ignored: a launcher that has exited shows as EOF on its connection. */
    send(fd, &answer, sizeof answer, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void answer_releases(struct agent *agent)
{
    event_del(agent->gathered);
    struct hold *hold;
    LIST_FOREACH(hold, &agent->holds, link) {
        if (hold->awaits_reply)
            reply(agent, event_get_fd(hold->readable));
        hold->awaits_reply = false;
    }
}

static void on_gathered(evutil_socket_t fd, short what, void *context)
{
    struct agent *agent = context;
    (void)fd;
    (void)what;
    node_ranks_settle(agent->node_ranks, PART_CHANGES_NOW);
    answer_releases(agent);
}

static void release(struct agent *agent, struct hold *hold)
{
    hold->awaits_reply = true;
    listener_drain(agent->listener);
    node_ranks_settle(agent->node_ranks, PART_WHEN_DUE);
    if (!node_ranks_census(agent->node_ranks).has_unwritten_changes)
        answer_releases(agent);
    else if (!evtimer_pending(agent->gathered, NULL))
        event_loop_set_timer(agent->gathered, RELEASE_GATHER_NS);
}

static void drop(struct hold *hold)
{
    const int fd = event_get_fd(hold->readable);
    LIST_REMOVE(hold, link);
    event_free(hold->readable);
    close(fd);
    free(hold);
}

static void on_hold_readable(evutil_socket_t fd, short what, void *context)
{
    struct hold *hold = context;
    struct agent *agent = hold->agent;
    struct offer offer;
    (void)what;
    const ssize_t size = recv(fd, &offer, sizeof offer, MSG_DONTWAIT);
    if (size == sizeof offer && offer.magic == OFFER_MAGIC && offer.kind == OFFER_RELEASE) {
        release(agent, hold);
    } else if (size >= 0 || errno != EAGAIN) {
        drop(hold);
        event_active(agent->maybe_idle, EV_TIMEOUT, 0);
    }
}

static void on_hold(void *context, int fd)
{
    struct agent *agent = context;
    struct hold *hold = malloc(sizeof *hold);
    struct event *readable =
        event_new(event_loop_base(agent->loop), fd, EV_READ | EV_PERSIST, on_hold_readable, hold);
    if (!hold || !readable || event_add(readable, NULL) != 0) {
        event_loop_free_event(readable);
        free(hold);
        close(fd);
        return;
    }
    *hold = (struct hold){.agent = agent, .readable = readable};
    LIST_INSERT_HEAD(&agent->holds, hold, link);
    event_del(agent->first_hold);
    reply(agent, fd);
}

static bool is_needed(const struct agent *agent)
{
    return evtimer_pending(agent->first_hold, NULL) || !LIST_EMPTY(&agent->holds) ||
           node_ranks_census(agent->node_ranks).live_ranks > 0;
}

static void on_maybe_idle(evutil_socket_t fd, short what, void *context)
{
    struct agent *agent = context;
    (void)fd;
    (void)what;
    if (!is_needed(agent))
        listener_drain(agent->listener);
    if (is_needed(agent))
        return;
    node_ranks_settle(agent->node_ranks, PART_DETAIL_NOW);
    event_base_loopbreak(event_loop_base(agent->loop));
}

/* The job's time is up, and SIGKILL may follow. Its ranks may yet end in good order. */
static void on_signal(evutil_socket_t signal_number, short what, void *context)
{
    struct agent *agent = context;
    (void)signal_number;
    (void)what;
    listener_drain(agent->listener);
    node_ranks_settle(agent->node_ranks, PART_DETAIL_NOW);
}

static void on_order_poll(evutil_socket_t fd, short what, void *context)
{
    struct agent *agent = context;
    (void)fd;
    (void)what;
    event_loop_set_timer(agent->order_poll, TRACE_ORDER_POLL_NS);
    Wire__TraceOrder *order = order_file_read(agent->folder);
    if (!order)
        return;
    if (order->start_unix_ns != agent->last_order_unix_ns)
        node_ranks_take_order(agent->node_ranks, order);
    agent->last_order_unix_ns = order->start_unix_ns;
    wire__trace_order__free_unpacked(order, NULL);
}

static int keep(void *context, const struct frame *frame)
{
    return results_file_append(context, frame);
}

static void touch(void *context)
{
    results_file_touch(context);
}

static int create_timers(struct agent *agent, struct error *err)
{
    struct event_base *base = event_loop_base(agent->loop);
    agent->first_hold = evtimer_new(base, on_maybe_idle, agent);
    agent->maybe_idle = evtimer_new(base, on_maybe_idle, agent);
    agent->gathered = evtimer_new(base, on_gathered, agent);
    agent->order_poll = evtimer_new(base, on_order_poll, agent);
    if (!agent->order_poll || !agent->first_hold || !agent->maybe_idle || !agent->gathered)
        return error_set(err, "out of memory");
    event_loop_set_timer(agent->first_hold, FIRST_HOLD_NS);
    event_loop_set_timer(agent->order_poll, TRACE_ORDER_POLL_NS);
    return 0;
}

static int start(struct agent *agent, const struct agent_settings *settings, struct error *err)
{
    struct inherited_fds inherited;
    const int result = inherited_fds_read(&inherited, err), socket_fd = inherited.socket_fd;
    inherited_fds_clear(&inherited);
    if (result != 0)
        return -1;
    if (socket_fd < 0)
        return error_set(err, "--results is for the agent that the launcher starts; "
                              "run 'mpiwatch --dir DIR PROGRAM' instead");
    agent->loop = event_loop_create(on_signal, agent, err);
    agent->results = results_file_create(settings->results, settings->node, err);
    if (!agent->loop || !agent->results || create_timers(agent, err) != 0)
        return -1;
    agent->witness = stop_witness_create();
    const struct node_ranks_settings node_ranks = {.node = settings->node,
                                                   .sysfs = settings->sysfs,
                                                   .sink = {keep, agent->results, .touch = touch},
                                                   .loss_log = &agent->loss_log,
                                                   .emptied = agent->maybe_idle,
                                                   .witness = agent->witness};
    agent->node_ranks = node_ranks_create(event_loop_base(agent->loop), &node_ranks, err);
    if (!agent->node_ranks)
        return -1;
    const struct listener_settings listener = {agent->node_ranks, &agent->loss_log, on_hold, agent};
    agent->listener = listener_create(event_loop_base(agent->loop), socket_fd, &listener, err);
    return agent->listener ? 0 : -1;
}

int private_agent_run(const struct agent_settings *settings, struct error *err)
{
    /* Schedulers send these to every process of a job, meaning the application. */
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);

    struct agent agent = {.folder = settings->results};
    const int result = start(&agent, settings, err) == 0 ? event_loop_run(agent.loop, err) : -1;
    listener_destroy(agent.listener);
    for (struct hold *hold = LIST_FIRST(&agent.holds), *next; hold; hold = next) {
        next = LIST_NEXT(hold, link);
        drop(hold);
    }
    node_ranks_destroy(agent.node_ranks);
    stop_witness_destroy(agent.witness);
    event_loop_free_event(agent.first_hold);
    event_loop_free_event(agent.gathered);
    event_loop_free_event(agent.maybe_idle);
    event_loop_free_event(agent.order_poll);
    results_file_destroy(agent.results);
    event_loop_destroy(agent.loop);
    return result;
}
