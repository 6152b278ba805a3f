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

/* As of the last fleet_take_moves. */
enum presence { PRESENCE_NEW, PRESENCE_AWAITED, PRESENCE_HERE, PRESENCE_GONE };

struct agent {
    enum presence presence;
    bool recalled;    /* from before our start, and not heard since */
    double earlier_s; /* how long before heard_ns it was heard, if it is recalled */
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

struct fleet {
    pthread_mutex_t lock;
    uint64_t started_ns;
    struct tls_expiry expiry;
    uint64_t turned_away[TURNED_KINDS];
    json_t *refused; /* by node, the oldest first */
    size_t count;
    struct agent *agents[FLEET_MOST_NODES]; /* by name */
};

struct fleet *fleet_create(struct error *err)
{
    struct fleet *fleet = calloc(1, sizeof *fleet);
    if (fleet)
        fleet->refused = json_object();
    if (!fleet || !fleet->refused) {
        error_describe(err, "out of memory");
        free(fleet);
        return NULL;
    }
    pthread_mutex_init(&fleet->lock, NULL);
    fleet->started_ns = clock_ns(CLOCK_REALTIME);
    return fleet;
}

void fleet_destroy(struct fleet *fleet)
{
    if (!fleet)
        return;
    for (size_t i = 0; i < fleet->count; i++)
        free(fleet->agents[i]);
    json_decref(fleet->refused);
    pthread_mutex_destroy(&fleet->lock);
    free(fleet);
}

/* Where the node is, or would go. */
static size_t place_of(const struct fleet *fleet, const char *node)
{
    size_t low = 0;
    for (size_t high = fleet->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (strverscmp(fleet->agents[middle]->node, node) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool make_room(struct fleet *fleet)
{
    if (fleet->count < FLEET_MOST_NODES)
        return true;
    struct agent **end = fleet->agents + fleet->count;
    struct agent **oldest = NULL;
    for (struct agent **agent = fleet->agents; agent < end; agent++)
        if ((*agent)->links == 0 && (!oldest || (*agent)->heard_ns < (*oldest)->heard_ns))
            oldest = agent;
    if (!oldest)
        return false;
    free(*oldest);
    memmove(oldest, oldest + 1, (size_t)(end - oldest - 1) * sizeof(struct agent *));
    fleet->count--;
    return true;
}

static struct agent *find_or_add(struct fleet *fleet, const char *node, struct error *err)
{
    size_t place = place_of(fleet, node);
    if (place < fleet->count && strcmp(fleet->agents[place]->node, node) == 0)
        return fleet->agents[place];
    if (!make_room(fleet)) {
        error_describe(err, "%d nodes are connected, which is the limit", FLEET_MOST_NODES);
        return NULL;
    }
    struct agent *agent = calloc(1, sizeof *agent + strlen(node) + 1);
    if (!agent) {
        error_describe(err, "out of memory");
        return NULL;
    }
    memcpy(agent->node, node, strlen(node) + 1);
    place = place_of(fleet, node);
    memmove(fleet->agents + place + 1, fleet->agents + place,
            (fleet->count++ - place) * sizeof(struct agent *));
    return fleet->agents[place] = agent;
}

struct agent *fleet_connect(struct fleet *fleet, const Wire__Hello *hello, struct error *err)
{
    pthread_mutex_lock(&fleet->lock);
    struct agent *agent = find_or_add(fleet, hello->node, err);
    if (agent)
        agent->links++;
    json_object_del(fleet->refused, hello->node);
    pthread_mutex_unlock(&fleet->lock);
    return agent;
}

void fleet_disconnect(struct fleet *fleet, struct agent *agent)
{
    pthread_mutex_lock(&fleet->lock);
    agent->links--;
    pthread_mutex_unlock(&fleet->lock);
}

void fleet_hear(struct fleet *fleet, struct agent *agent, const Wire__Hello *hello,
                double clock_offset_s, uint64_t now_ns)
{
    pthread_mutex_lock(&fleet->lock);
    text_to_utf8(hello->version, agent->version, sizeof agent->version);
    agent->ranks = hello->ranks;
    agent->heard_ns = now_ns;
    agent->recalled = false;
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
    pthread_mutex_unlock(&fleet->lock);
}

void fleet_recall(struct fleet *fleet, const char *node, double ago_s, bool was_gone)
{
    struct error err;
    pthread_mutex_lock(&fleet->lock);
    struct agent *agent = find_or_add(fleet, node, &err);
    if (agent) {
        agent->presence = was_gone ? PRESENCE_GONE : PRESENCE_AWAITED;
        agent->recalled = true;
        agent->heard_ns = clock_ns(CLOCK_MONOTONIC);
        agent->earlier_s = ago_s;
    }
    pthread_mutex_unlock(&fleet->lock);
}

static enum presence presence_of(const struct agent *agent, uint64_t now_ns)
{
    if (agent->links > 0)
        return PRESENCE_HERE;
    return agent->presence == PRESENCE_AWAITED && now_ns < agent->heard_ns + RETURN_NS
               ? PRESENCE_AWAITED
               : PRESENCE_GONE;
}

struct fleet_moves fleet_take_moves(struct fleet *fleet, uint64_t now_ns)
{
    struct fleet_moves moves = {0};
    pthread_mutex_lock(&fleet->lock);
    for (size_t i = 0; i < fleet->count; i++) {
        struct agent *agent = fleet->agents[i];
        const enum presence before = agent->presence;
        agent->presence = presence_of(agent, now_ns);
        moves.linked |= agent->presence == PRESENCE_HERE;
        moves.any |= agent->presence != before;
        if ((agent->presence == PRESENCE_GONE) == (before == PRESENCE_GONE))
            continue;
        struct fleet_movers *movers = before == PRESENCE_GONE ? &moves.back : &moves.gone;
        if (movers->count++ == 0)
            text_to_utf8(agent->node, movers->first, sizeof movers->first);
    }
    pthread_mutex_unlock(&fleet->lock);
    return moves;
}

void fleet_count_refusal(struct fleet *fleet, struct agent *agent)
{
    pthread_mutex_lock(&fleet->lock);
    agent->refused_records++;
    agent->loss_noticed_ns = clock_ns(CLOCK_MONOTONIC);
    pthread_mutex_unlock(&fleet->lock);
}

void fleet_note_refused(struct fleet *fleet, const char *node, const char *address,
                        const char *reason, uint64_t now_ns)
{
    pthread_mutex_lock(&fleet->lock);
    json_t *refused = fleet->refused;
    json_object_del(refused, node);
    if (json_object_size(refused) == FLEET_MOST_REFUSED)
        json_object_del(refused, json_object_iter_key(json_object_iter(refused)));
    /* A name that is not UTF-8, and so no agent's, fails here and is left out. */
    json_object_set_new(refused, node, json_pack("[ssI]", address, reason, (json_int_t)now_ns));
    pthread_mutex_unlock(&fleet->lock);
}

void fleet_count_turned_away(struct fleet *fleet, enum turned_away kind)
{
    pthread_mutex_lock(&fleet->lock);
    fleet->turned_away[kind]++;
    pthread_mutex_unlock(&fleet->lock);
}

void fleet_set_expiry(struct fleet *fleet, struct tls_expiry expiry)
{
    pthread_mutex_lock(&fleet->lock);
    fleet->expiry = expiry;
    pthread_mutex_unlock(&fleet->lock);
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

json_t *fleet_last_heard(struct fleet *fleet, uint64_t now_ns)
{
    const double now_unix_s = (double)clock_ns(CLOCK_REALTIME) / NS_PER_S;
    json_t *nodes = json_object();
    int result = 0;
    pthread_mutex_lock(&fleet->lock);
    for (size_t i = 0; i < fleet->count; i++) {
        const struct agent *agent = fleet->agents[i];
        const json_int_t heard_unix_s = (json_int_t)(now_unix_s - silence_s(agent, now_ns));
        result |= json_object_set_new(nodes, agent->node,
                                      agent->links > 0 ? json_null() : json_integer(heard_unix_s));
    }
    pthread_mutex_unlock(&fleet->lock);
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
    if (agent->recalled)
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

json_t *fleet_to_json(struct fleet *fleet, uint64_t now_ns)
{
    json_t *agents = json_array(), *refused = json_array();
    int result = 0;
    pthread_mutex_lock(&fleet->lock);
    for (size_t i = 0; i < fleet->count; i++)
        result |= json_array_append_new(agents, agent_to_json(fleet->agents[i], now_ns));
    for (void *entry = json_object_iter(fleet->refused); entry;
         entry = json_object_iter_next(fleet->refused, entry))
        result |= json_array_append_new(refused, refusal_to_json(entry, now_ns));
    const struct tls_expiry expiry = fleet->expiry;
    const uint64_t *counts = fleet->turned_away;
    json_t *turned_away = json_pack("{sI sI sI}", "links", count_to_json(counts[TURNED_LINK]),
                                    "connections", count_to_json(counts[TURNED_CONNECTION]),
                                    "requests", count_to_json(counts[TURNED_REQUEST]));
    pthread_mutex_unlock(&fleet->lock);
    json_t *members = json_pack("{sf sf so so so so so}", "now_unix_s",
                                (double)clock_ns(CLOCK_REALTIME) / NS_PER_S, "started_unix_s",
                                (double)fleet->started_ns / NS_PER_S, "certificate_expires_unix_s",
                                expiry_to_json(expiry.certificate_unix_s), "ca_expires_unix_s",
                                expiry_to_json(expiry.ca_unix_s), "agents", agents,
                                "refused_agents", refused, "turned_away", turned_away);
    if (result == 0)
        return members;
    json_decref(members);
    return NULL;
}

/* What an agent last said of its state is out of date once it is gone. Its counts stand. */
static struct agent_vitals vitals_of(const struct agent *agent)
{
    const double if_heard = agent->recalled || !agent->heard_ns ? NAN : 1;
    const double if_here = agent->links > 0 ? if_heard : NAN;
    return (struct agent_vitals){
        strdup(agent->node),
        {
            [VITAL_CONNECTED] = agent->links > 0,
            [VITAL_LAG_S] = if_here * (double)agent->lag_ns / NS_PER_S,
            [VITAL_SPOOL_BYTES] = if_here * (double)agent->spool_bytes,
            [VITAL_RANKS] = if_here * agent->ranks,
            [VITAL_CLOCK_OFFSET_S] = if_here * agent->clock_offset_s,
            [VITAL_LOST_RECORDS] = if_heard * (double)agent->lost_records,
            [VITAL_REFUSED_RANKS] = if_heard * (double)agent->refused_ranks,
            [VITAL_REFUSED_RECORDS] = (double)agent->refused_records,
        }};
}

static uint64_t sooner(uint64_t a_unix_s, uint64_t b_unix_s)
{
    return a_unix_s && (!b_unix_s || a_unix_s < b_unix_s) ? a_unix_s : b_unix_s;
}

static bool copy_vitals(const struct fleet *fleet, struct fleet_vitals *vitals)
{
    *vitals = (struct fleet_vitals){.expiry = fleet->expiry,
                                    .refused_agents = json_object_size(fleet->refused)};
    memcpy(vitals->turned_away, fleet->turned_away, sizeof vitals->turned_away);
    for (; vitals->count < fleet->count; vitals->count++) {
        const struct agent *agent = fleet->agents[vitals->count];
        vitals->agents[vitals->count] = vitals_of(agent);
        if (!vitals->agents[vitals->count].node)
            return false;
        if (agent->links > 0)
            vitals->agents_expire_unix_s =
                sooner(vitals->agents_expire_unix_s,
                       sooner(agent->expiry.certificate_unix_s, agent->expiry.ca_unix_s));
    }
    return true;
}

struct fleet_vitals *fleet_take_vitals(struct fleet *fleet)
{
    pthread_mutex_lock(&fleet->lock);
    struct fleet_vitals *vitals = malloc(sizeof *vitals + fleet->count * sizeof *vitals->agents);
    const bool whole = vitals && copy_vitals(fleet, vitals);
    pthread_mutex_unlock(&fleet->lock);
    if (whole)
        return vitals;
    fleet_vitals_destroy(vitals);
    return NULL;
}

void fleet_vitals_destroy(struct fleet_vitals *vitals)
{
    for (size_t i = 0; vitals && i < vitals->count; i++)
        free(vitals->agents[i].node);
    free(vitals);
}
