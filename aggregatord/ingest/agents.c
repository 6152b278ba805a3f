#include "aggregatord/ingest/agents.h"

#include "common/clock.h"
#include "common/saturating.h"
#include "common/text.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Agents retry at least every 30 s, so after a start of ours they have this long to come back. */
#define RETURN_NS (60 * NS_PER_S)

/* As of the last agents_take_changes. */
enum presence { PRESENCE_NEW, PRESENCE_AWAITED, PRESENCE_HERE, PRESENCE_GONE };

struct agent {
    enum presence presence;
    bool restored;    /* known from before our start, and not heard since */
    double earlier_s; /* if restored, how long before heard_ns it was heard */
    char version[64];
    uint32_t links;
    uint32_t ranks;
    uint64_t heard_ns;
    uint64_t lag_ns;
    uint64_t spool_bytes;
    uint64_t lost_records;
    uint64_t refused_ranks;
    uint64_t refused_records;
    uint64_t loss_noticed_ns;    /* 0 for never */
    uint64_t refusal_noticed_ns; /* of a rank */
    double clock_offset_s;
    struct tls_expiry expiry;
    char node[];
};

struct agents {
    pthread_mutex_t lock;
    uint64_t started_ns;
    struct tls_expiry expiry;
    uint64_t turned_away[TURNED_KINDS];
    json_t *refused; /* by node, the oldest first */
    size_t count;
    struct agent *by_name[AGENTS_MOST_NODES]; /* by name */
};

struct agents *agents_create(struct error *err)
{
    struct agents *agents = calloc(1, sizeof *agents);
    if (agents)
        agents->refused = json_object();
    if (!agents || !agents->refused) {
        error_describe(err, "out of memory");
        free(agents);
        return NULL;
    }
    pthread_mutex_init(&agents->lock, NULL);
    agents->started_ns = clock_ns(CLOCK_REALTIME);
    return agents;
}

void agents_destroy(struct agents *agents)
{
    if (!agents)
        return;
    for (size_t i = 0; i < agents->count; i++)
        free(agents->by_name[i]);
    json_decref(agents->refused);
    pthread_mutex_destroy(&agents->lock);
    free(agents);
}

/* The node's index in the sorted table, or where it would be inserted. */
static size_t place_of(const struct agents *agents, const char *node)
{
    size_t low = 0;
    for (size_t high = agents->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (strverscmp(agents->by_name[middle]->node, node) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool make_room(struct agents *agents)
{
    if (agents->count < AGENTS_MOST_NODES)
        return true;
    struct agent **end = agents->by_name + agents->count;
    struct agent **oldest = NULL;
    for (struct agent **agent = agents->by_name; agent < end; agent++)
        if ((*agent)->links == 0 && (!oldest || (*agent)->heard_ns < (*oldest)->heard_ns))
            oldest = agent;
    if (!oldest)
        return false;
    free(*oldest);
    memmove(oldest, oldest + 1, (size_t)(end - oldest - 1) * sizeof(struct agent *));
    agents->count--;
    return true;
}

static struct agent *find_or_add(struct agents *agents, const char *node, struct error *err)
{
    size_t place = place_of(agents, node);
    if (place < agents->count && strcmp(agents->by_name[place]->node, node) == 0)
        return agents->by_name[place];
    if (!make_room(agents)) {
        error_describe(err, "%d nodes are connected, which is the limit", AGENTS_MOST_NODES);
        return NULL;
    }
    struct agent *agent = calloc(1, sizeof *agent + strlen(node) + 1);
    if (!agent) {
        error_describe(err, "out of memory");
        return NULL;
    }
    memcpy(agent->node, node, strlen(node) + 1);
    place = place_of(agents, node);
    memmove(agents->by_name + place + 1, agents->by_name + place,
            (agents->count++ - place) * sizeof(struct agent *));
    return agents->by_name[place] = agent;
}

struct agent *agents_connect(struct agents *agents, const Wire__Hello *hello, struct error *err)
{
    pthread_mutex_lock(&agents->lock);
    struct agent *agent = find_or_add(agents, hello->node, err);
    if (agent)
        agent->links++;
    json_object_del(agents->refused, hello->node);
    pthread_mutex_unlock(&agents->lock);
    return agent;
}

void agents_disconnect(struct agents *agents, struct agent *agent)
{
    pthread_mutex_lock(&agents->lock);
    agent->links--;
    pthread_mutex_unlock(&agents->lock);
}

void agents_note_hello(struct agents *agents, struct agent *agent, const Wire__Hello *hello,
                       double clock_offset_s, uint64_t now_ns)
{
    pthread_mutex_lock(&agents->lock);
    text_to_utf8(hello->version, agent->version, sizeof agent->version);
    agent->ranks = hello->ranks;
    agent->heard_ns = now_ns;
    agent->restored = false;
    agent->earlier_s = 0;
    agent->lag_ns = hello->lag_ns;
    agent->spool_bytes = hello->spool_bytes;
    if (hello->lost_records > 0 && hello->lost_records != agent->lost_records)
        agent->loss_noticed_ns = now_ns;
    agent->lost_records = hello->lost_records;
    agent->expiry =
        (struct tls_expiry){hello->certificate_expires_unix_s, hello->ca_expires_unix_s};
    if (hello->refused_ranks > 0 && hello->refused_ranks != agent->refused_ranks)
        agent->refusal_noticed_ns = now_ns;
    agent->refused_ranks = hello->refused_ranks;
    agent->clock_offset_s = clock_offset_s;
    pthread_mutex_unlock(&agents->lock);
}

void agents_restore(struct agents *agents, const char *node, double ago_s, bool was_gone)
{
    struct error err;
    pthread_mutex_lock(&agents->lock);
    struct agent *agent = find_or_add(agents, node, &err);
    if (agent) {
        agent->presence = was_gone ? PRESENCE_GONE : PRESENCE_AWAITED;
        agent->restored = true;
        agent->heard_ns = clock_ns(CLOCK_MONOTONIC);
        agent->earlier_s = ago_s;
    }
    pthread_mutex_unlock(&agents->lock);
}

static enum presence presence_of(const struct agent *agent, uint64_t now_ns)
{
    if (agent->links > 0)
        return PRESENCE_HERE;
    return agent->presence == PRESENCE_AWAITED && now_ns < agent->heard_ns + RETURN_NS
               ? PRESENCE_AWAITED
               : PRESENCE_GONE;
}

struct agents_changes agents_take_changes(struct agents *agents, uint64_t now_ns)
{
    struct agents_changes changes = {0};
    pthread_mutex_lock(&agents->lock);
    for (size_t i = 0; i < agents->count; i++) {
        struct agent *agent = agents->by_name[i];
        const enum presence before = agent->presence;
        agent->presence = presence_of(agent, now_ns);
        changes.linked |= agent->presence == PRESENCE_HERE;
        changes.any |= agent->presence != before;
        if ((agent->presence == PRESENCE_GONE) == (before == PRESENCE_GONE))
            continue;
        struct changed_nodes *nodes = before == PRESENCE_GONE ? &changes.back : &changes.gone;
        if (nodes->count++ == 0)
            text_to_utf8(agent->node, nodes->first, sizeof nodes->first);
    }
    pthread_mutex_unlock(&agents->lock);
    return changes;
}

void agents_count_refusal(struct agents *agents, struct agent *agent)
{
    pthread_mutex_lock(&agents->lock);
    agent->refused_records++;
    agent->loss_noticed_ns = clock_ns(CLOCK_MONOTONIC);
    pthread_mutex_unlock(&agents->lock);
}

void agents_note_refused(struct agents *agents, const char *node, const char *address,
                         const char *reason, uint64_t now_ns)
{
    pthread_mutex_lock(&agents->lock);
    json_t *refused = agents->refused;
    json_object_del(refused, node);
    if (json_object_size(refused) == AGENTS_MOST_REFUSED)
        json_object_del(refused, json_object_iter_key(json_object_iter(refused)));
    /* A name that is not UTF-8, and so no agent's, fails here and is left out. */
    json_object_set_new(refused, node, json_pack("[ssI]", address, reason, (json_int_t)now_ns));
    pthread_mutex_unlock(&agents->lock);
}

void agents_count_turned_away(struct agents *agents, enum turned_away kind)
{
    pthread_mutex_lock(&agents->lock);
    agents->turned_away[kind]++;
    pthread_mutex_unlock(&agents->lock);
}

void agents_set_expiry(struct agents *agents, struct tls_expiry expiry)
{
    pthread_mutex_lock(&agents->lock);
    agents->expiry = expiry;
    pthread_mutex_unlock(&agents->lock);
}

const char *agent_node(const struct agent *agent)
{
    return agent->node;
}

static json_int_t count_to_json(uint64_t count)
{
    return (json_int_t)min_u64(count, INT64_MAX);
}

static json_t *expiry_to_json(uint64_t unix_s)
{
    return unix_s ? json_integer(count_to_json(unix_s)) : json_null();
}

static double ago_s(uint64_t then_ns, uint64_t now_ns)
{
    return (double)saturating_between(then_ns, now_ns) / NS_PER_S;
}

static double silence_s(const struct agent *agent, uint64_t now_ns)
{
    return ago_s(agent->heard_ns, now_ns) + agent->earlier_s;
}

json_t *agents_last_heard(struct agents *agents, uint64_t now_ns)
{
    const double now_unix_s = (double)clock_ns(CLOCK_REALTIME) / NS_PER_S;
    json_t *nodes = json_object();
    int result = 0;
    pthread_mutex_lock(&agents->lock);
    for (size_t i = 0; i < agents->count; i++) {
        const struct agent *agent = agents->by_name[i];
        const json_int_t heard_unix_s = (json_int_t)(now_unix_s - silence_s(agent, now_ns));
        result |= json_object_set_new(nodes, agent->node,
                                      agent->links > 0 ? json_null() : json_integer(heard_unix_s));
    }
    pthread_mutex_unlock(&agents->lock);
    if (result == 0)
        return nodes;
    json_decref(nodes);
    return NULL;
}

static json_t *notice_to_json(uint64_t noticed_ns, uint64_t now_ns)
{
    return noticed_ns ? json_real(ago_s(noticed_ns, now_ns)) : json_null();
}

static json_t *agent_to_json(const struct agent *agent, uint64_t now_ns)
{
    if (agent->restored)
        return json_pack("{ss sn sb sf sn sn sn sn sn sn sn sn sn sn sn}", "node", agent->node,
                         "version", "connected", false, "last_seen_s", silence_s(agent, now_ns),
                         "lag_s", "ranks", "spool_bytes", "lost_records", "refused_ranks",
                         "refused_records", "last_loss_s", "last_refused_rank_s", "clock_offset_s",
                         "certificate_expires_unix_s", "ca_expires_unix_s");
    return json_pack(
        "{ss ss sb sf sf sI sI sI sI sI so so sf so so}", "node", agent->node, "version",
        agent->version, "connected", agent->links > 0, "last_seen_s", silence_s(agent, now_ns),
        "lag_s", (double)agent->lag_ns / NS_PER_S, "ranks", (json_int_t)agent->ranks, "spool_bytes",
        count_to_json(agent->spool_bytes), "lost_records", count_to_json(agent->lost_records),
        "refused_ranks", count_to_json(agent->refused_ranks), "refused_records",
        count_to_json(agent->refused_records), "last_loss_s",
        notice_to_json(agent->loss_noticed_ns, now_ns), "last_refused_rank_s",
        notice_to_json(agent->refusal_noticed_ns, now_ns), "clock_offset_s", agent->clock_offset_s,
        "certificate_expires_unix_s", expiry_to_json(agent->expiry.certificate_unix_s),
        "ca_expires_unix_s", expiry_to_json(agent->expiry.ca_unix_s));
}

static json_t *refusal_to_json(void *entry, uint64_t now_ns)
{
    const char *address = NULL, *reason = NULL;
    json_int_t then_ns = 0;
    json_unpack(json_object_iter_value(entry), "[ssI]", &address, &reason, &then_ns);
    return json_pack("{ss ss ss sf}", "node", json_object_iter_key(entry), "address", address,
                     "reason", reason, "last_seen_s", ago_s((uint64_t)then_ns, now_ns));
}

json_t *agents_to_json(struct agents *agents, uint64_t now_ns)
{
    json_t *rows = json_array(), *refused = json_array();
    int result = 0;
    pthread_mutex_lock(&agents->lock);
    for (size_t i = 0; i < agents->count; i++)
        result |= json_array_append_new(rows, agent_to_json(agents->by_name[i], now_ns));
    for (void *entry = json_object_iter(agents->refused); entry;
         entry = json_object_iter_next(agents->refused, entry))
        result |= json_array_append_new(refused, refusal_to_json(entry, now_ns));
    const struct tls_expiry expiry = agents->expiry;
    const uint64_t *counts = agents->turned_away;
    json_t *turned_away = json_pack("{sI sI sI}", "links", count_to_json(counts[TURNED_LINK]),
                                    "connections", count_to_json(counts[TURNED_CONNECTION]),
                                    "requests", count_to_json(counts[TURNED_REQUEST]));
    pthread_mutex_unlock(&agents->lock);
    json_t *members = json_pack("{sf sf so so so so so}", "now_unix_s",
                                (double)clock_ns(CLOCK_REALTIME) / NS_PER_S, "started_unix_s",
                                (double)agents->started_ns / NS_PER_S, "certificate_expires_unix_s",
                                expiry_to_json(expiry.certificate_unix_s), "ca_expires_unix_s",
                                expiry_to_json(expiry.ca_unix_s), "agents", rows, "refused_agents",
                                refused, "turned_away", turned_away);
    if (result == 0)
        return members;
    json_decref(members);
    return NULL;
}

/* A disconnected agent's gauges are stale, and are left out. Its counters stay. */
static struct agent_metrics metrics_of(const struct agent *agent)
{
    const double if_heard = agent->restored || !agent->heard_ns ? NAN : 1;
    const double if_here = agent->links > 0 ? if_heard : NAN;
    return (struct agent_metrics){
        strdup(agent->node),
        {
            [METRIC_CONNECTED] = agent->links > 0,
            [METRIC_LAG_S] = if_here * (double)agent->lag_ns / NS_PER_S,
            [METRIC_SPOOL_BYTES] = if_here * (double)agent->spool_bytes,
            [METRIC_RANKS] = if_here * agent->ranks,
            [METRIC_CLOCK_OFFSET_S] = if_here * agent->clock_offset_s,
            [METRIC_LOST_RECORDS] = if_heard * (double)agent->lost_records,
            [METRIC_REFUSED_RANKS] = if_heard * (double)agent->refused_ranks,
            [METRIC_REFUSED_RECORDS] = (double)agent->refused_records,
        }};
}

static uint64_t sooner(uint64_t a_unix_s, uint64_t b_unix_s)
{
    return a_unix_s && (!b_unix_s || a_unix_s < b_unix_s) ? a_unix_s : b_unix_s;
}

static bool copy_metrics(const struct agents *agents, struct agents_metrics *metrics)
{
    *metrics = (struct agents_metrics){.expiry = agents->expiry,
                                       .refused_agents = json_object_size(agents->refused)};
    memcpy(metrics->turned_away, agents->turned_away, sizeof metrics->turned_away);
    for (; metrics->count < agents->count; metrics->count++) {
        const struct agent *agent = agents->by_name[metrics->count];
        metrics->agents[metrics->count] = metrics_of(agent);
        if (!metrics->agents[metrics->count].node)
            return false;
        if (agent->links > 0)
            metrics->agents_expire_unix_s =
                sooner(metrics->agents_expire_unix_s,
                       sooner(agent->expiry.certificate_unix_s, agent->expiry.ca_unix_s));
    }
    return true;
}

struct agents_metrics *agents_copy_metrics(struct agents *agents)
{
    pthread_mutex_lock(&agents->lock);
    struct agents_metrics *metrics =
        malloc(sizeof *metrics + agents->count * sizeof *metrics->agents);
    const bool whole = metrics && copy_metrics(agents, metrics);
    pthread_mutex_unlock(&agents->lock);
    if (whole)
        return metrics;
    agents_metrics_destroy(metrics);
    return NULL;
}

void agents_metrics_destroy(struct agents_metrics *metrics)
{
    for (size_t i = 0; metrics && i < metrics->count; i++)
        free(metrics->agents[i].node);
    free(metrics);
}
