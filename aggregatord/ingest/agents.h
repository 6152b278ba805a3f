/* agents.h - the agents that have been heard from, by node. Safe across threads. */
#pragma once

#include "common/tls.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <wire.pb-c.h>

enum { AGENTS_MOST_NODES = 100000, AGENTS_MOST_REFUSED = 10000 };

struct agents;
struct agent;

struct agents *agents_create(struct error *err);
void agents_destroy(struct agents *agents);

/* The result lasts until the matching agents_disconnect. In a full table it takes the place of the
 * agent that has been gone longest. */
struct agent *agents_connect(struct agents *agents, const Wire__Hello *hello, struct error *err);
void agents_disconnect(struct agents *agents, struct agent *agent);

/* Times here are on the monotonic clock. */
void agents_note_hello(struct agents *agents, struct agent *agent, const Wire__Hello *hello,
                       double clock_offset_s, uint64_t now_ns);
void agents_count_refusal(struct agents *agents, struct agent *agent);

/* A node that was last heard before our start. */
void agents_restore(struct agents *agents, const char *node, double ago_s, bool was_gone);

struct agents_changes {
    struct changed_nodes {
        size_t count;
        char first[256];
    } gone, back;
    bool any;    /* those, or a first connection */
    bool linked; /* whether any node is connected */
};

/* What has changed since the last call. */
struct agents_changes agents_take_changes(struct agents *agents, uint64_t now_ns);

/* The Unix time by node, or null for one that is connected; NULL if out of memory. */
json_t *agents_last_heard(struct agents *agents, uint64_t now_ns);

/* An unverified name is kept apart from the agents, until that node connects. */
void agents_note_refused(struct agents *agents, const char *node, const char *address,
                         const char *reason, uint64_t now_ns);

/* What was refused and belongs to no agent's row. */
enum turned_away { TURNED_LINK, TURNED_CONNECTION, TURNED_REQUEST, TURNED_KINDS };
void agents_count_turned_away(struct agents *agents, enum turned_away kind);

/* When the aggregator's own certificates expire. */
void agents_set_expiry(struct agents *agents, struct tls_expiry expiry);

const char *agent_node(const struct agent *agent);

/* The members of /v1/status on agents, which are sorted by name; NULL if out of memory. */
json_t *agents_to_json(struct agents *agents, uint64_t now_ns);

enum agent_metric {
    METRIC_CONNECTED,
    METRIC_LAG_S,
    METRIC_SPOOL_BYTES,
    METRIC_RANKS,
    METRIC_CLOCK_OFFSET_S,
    METRIC_LOST_RECORDS,
    METRIC_REFUSED_RANKS,
    METRIC_REFUSED_RECORDS,
    METRIC_COUNT
};

/* A copy, so that a scrape holds up the links only while it is made. */
struct agents_metrics {
    struct tls_expiry expiry;
    uint64_t agents_expire_unix_s; /* the first of any connected agent's files; 0 if none has any */
    uint64_t turned_away[TURNED_KINDS];
    size_t refused_agents;
    size_t count;
    struct agent_metrics {
        char *node;
        double values[METRIC_COUNT]; /* NaN if unknown */
    } agents[];
};

/* NULL if out of memory. */
struct agents_metrics *agents_copy_metrics(struct agents *agents);
void agents_metrics_destroy(struct agents_metrics *metrics);
