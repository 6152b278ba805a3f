#include "agentd/site_agent.h"

#include "agentd/attach/listener.h"
#include "agentd/base/event_loop.h"
#include "agentd/deliver/uplink.h"
#include "common/path.h"
#include "common/service.h"

#include <libgen.h>
#include <stdio.h>

enum { LAST_DELIVERY_S = 2 };

struct agent {
    const struct agent_settings *settings; /* as they were at the start */
    int argc;
    char **argv;
    int socket_fd; /* the listener's */
    struct event_loop *loop;
    struct service *service;
    struct spool *spool;
    struct node_ranks *node_ranks;
    struct uplink *uplink;
    struct listener *listener; /* NULL once stopping */
    struct loss_log loss_log;
};

static int keep(void *context, const struct frame *frame)
{
    struct agent *agent = context;
    if (frame->header.kind == FRAME_TRACE) {
        uplink_send_block(agent->uplink, frame);
        return 0;
    }
    const int result = spool_append(agent->spool, frame);
    uplink_wake(agent->uplink);
    return result;
}

static void hold(void *context, uint32_t world_size)
{
    const struct agent *agent = context;
    uplink_hold(agent->uplink, world_size);
}

static uint64_t largest_bytes(void *context)
{
    const struct agent *agent = context;
    return spool_largest_record_bytes(agent->spool);
}

static uint32_t count_ranks(const void *node_ranks)
{
    return node_ranks_census(node_ranks).live_ranks;
}

static void take_order(void *node_ranks, const Wire__TraceOrder *order)
{
    node_ranks_take_order(node_ranks, order);
}

static void on_signal(evutil_socket_t signal_number, short what, void *context)
{
    struct agent *agent = context;
    (void)signal_number;
    (void)what;
    if (!agent->listener)
        return;
    service_say_stopping();
    listener_drain(agent->listener);
    listener_destroy(agent->listener);
    agent->listener = NULL;
    node_ranks_settle(agent->node_ranks, PART_DETAIL_NOW);
    event_base_loopexit(event_loop_base(agent->loop), &(struct timeval){.tv_sec = LAST_DELIVERY_S});
    uplink_finish(agent->uplink);
}

/* Every user's ranks must reach the socket, whatever our umask. */
static int open_socket(const char *path, struct error *err)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    const mode_t usual = umask(022);
    const bool has_folder = *path == '@' || path_make_folder(dirname(folder), 0755, err) == 0;
    const int fd = has_folder ? address_listen_path(path, SOCK_SEQPACKET, 0666, err) : -1;
    umask(usual);
    return fd;
}

static int reload(void *context, struct error *err)
{
    struct agent *agent = context;
    if (!agent->listener)
        return error_set(err, "the agent is stopping");
    const struct agent_settings *first = agent->settings;
    struct agent_settings fresh;
    enum exit_status status;
    const bool good = settings_read(&fresh, agent->argc, agent->argv, &status, err) == 0 &&
                      config_check_kept(first->texts, fresh.texts, err) == 0 &&
                      uplink_load_tls(agent->uplink, &fresh.tls, err) == 0;
    if (good) {
        spool_set_budget(agent->spool, fresh.max_spool_bytes);
        caps_policy_apply(&fresh.policy, agent->node_ranks, agent->socket_fd);
        service_note_fixed("aggregator", first->aggregator, fresh.aggregator);
        service_note_fixed("socket", first->socket, fresh.socket);
        service_note_fixed("spool", first->spool, fresh.spool);
        service_note_fixed("node", first->node, fresh.node);
        service_note_fixed("sysfs", first->sysfs, fresh.sysfs);
    }
    settings_clear(&fresh);
    return good ? 0 : -1;
}

static int start_listening(struct agent *agent, struct inherited_fds *inherited, struct error *err)
{
    agent->socket_fd = inherited->socket_fd;
    if (agent->socket_fd < 0)
        agent->socket_fd = open_socket(agent->settings->socket, err);
    if (agent->socket_fd < 0)
        return -1;
    caps_policy_apply(&agent->settings->policy, agent->node_ranks, agent->socket_fd);
    for (struct rank_fds fds; inherited_fds_next_rank(inherited, &fds);)
        node_ranks_restore(agent->node_ranks, &fds);
    const struct listener_settings listener = {.node_ranks = agent->node_ranks,
                                               .loss_log = &agent->loss_log};
    agent->listener =
        listener_create(event_loop_base(agent->loop), agent->socket_fd, &listener, err);
    return agent->listener ? 0 : -1;
}

static int start(struct agent *agent, struct inherited_fds *inherited, struct error *err)
{
    const struct agent_settings *settings = agent->settings;
    agent->loop = event_loop_create(on_signal, agent, err);
    if (!agent->loop)
        return -1;
    agent->service = service_create(event_loop_base(agent->loop), reload, agent, err);
    if (!agent->service)
        return -1;
    agent->spool = spool_create(settings->spool, settings->max_spool_bytes, &agent->loss_log, err);
    if (!agent->spool)
        return -1;
    const struct node_ranks_settings node_ranks = {
        .node = settings->node,
        .sysfs = settings->sysfs,
        .sink = {.keep = keep, .context = agent, .hold = hold, .largest_bytes = largest_bytes},
        .loss_log = &agent->loss_log};
    agent->node_ranks = node_ranks_create(event_loop_base(agent->loop), &node_ranks, err);
    if (!agent->node_ranks)
        return -1;
    node_ranks_set_limits(agent->node_ranks, user_quota_site_limits());
    const struct uplink_settings uplink = {.aggregator = settings->aggregator,
                                           .address = settings->address,
                                           .node = settings->node,
                                           .spool = agent->spool,
                                           .loss_log = &agent->loss_log,
                                           .count_ranks = count_ranks,
                                           .take_order = take_order,
                                           .context = agent->node_ranks};
    agent->uplink = uplink_create(event_loop_base(agent->loop), &uplink, err);
    if (!agent->uplink || uplink_load_tls(agent->uplink, &settings->tls, err) != 0)
        return -1;
    return start_listening(agent, inherited, err);
}

int site_agent_run(const struct agent_settings *settings, int argc, char **argv, struct error *err)
{
    struct agent agent = {.settings = settings, .argc = argc, .argv = argv};
    struct inherited_fds inherited;
    int result = inherited_fds_read(&inherited, err) == 0 ? start(&agent, &inherited, err) : -1;
    inherited_fds_clear(&inherited);
    if (result == 0) {
        service_say_ready();
        result = event_loop_run(agent.loop, err);
    }
    listener_destroy(agent.listener);
    uplink_destroy(agent.uplink);
    node_ranks_destroy(agent.node_ranks);
    spool_destroy(agent.spool);
    service_destroy(agent.service);
    event_loop_destroy(agent.loop);
    return result;
}
