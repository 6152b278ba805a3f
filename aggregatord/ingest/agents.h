/* agents.h - the agents that have been heard from, by node. Safe across threads. */
#pragma once

#include "common/tls.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <wire.pb-c.h>

enum { FLEET_MOST_NODES = 100000, FLEET_MOST_REFUSED = 10000 };

struct fleet;
struct agent;

struct fleet *fleet_create(struct error *err);
void fleet_destroy(struct fleet *fleet);

/* The result lasts until the matching fleet_disconnect. In a full fleet it takes the place of
 * the agent that has been gone longest. */
struct agent *fleet_connect(struct fleet *fleet, const Wire__Hello *hello, struct error *err);
void fleet_disconnect(struct fleet *fleet, struct agent *agent);

/* Times here are on the monotonic clock. */
void fleet_hear(struct fleet *fleet, struct agent *agent, const Wire__Hello *hello,
                double clock_offset_s, uint64_t now_ns);
void fleet_count_refusal(struct fleet *fleet, struct agent *agent);

/* A node that was last heard before our start. */
void fleet_recall(struct fleet *fleet, const char *node, double ago_s, bool was_gone);

struct fleet_moves {
    struct fleet_movers {
        size_t count;
        char first[256];
    } gone, back;
    bool any;    /* those, or a first connection */
    bool linked; /* whether any node is connected */
};

/* What has changed since the last call. */
struct fleet_moves fleet_take_moves(struct fleet *fleet, uint64_t now_ns);

/* The Unix time by node, or null for one that is connected; NULL if out of memory. */
json_t *fleet_last_heard(struct fleet *fleet, uint64_t now_ns);

/* The node's name is only a claim, so it is kept apart from the agents, until that node connects.
 */
void fleet_note_refused(struct fleet *fleet, const char *node, const char *address,
                        const char *reason, uint64_t now_ns);

/* What was refused and belongs to no agent's row. */
enum turned_away { TURNED_LINK, TURNED_CONNECTION, TURNED_REQUEST, TURNED_KINDS };
void fleet_count_turned_away(struct fleet *fleet, enum turned_away kind);

/* Of the aggregator's own files. */
void fleet_set_expiry(struct fleet *fleet, struct tls_expiry expiry);

const char *agent_node(const struct agent *agent);

/* The members of /v1/status that it knows, with the agents by name; NULL if out of memory. */
json_t *fleet_to_json(struct fleet *fleet, uint64_t now_ns);

enum vital {
    VITAL_CONNECTED,
    VITAL_LAG_S,
    VITAL_SPOOL_BYTES,
    VITAL_RANKS,
    VITAL_CLOCK_OFFSET_S,
    VITAL_LOST_RECORDS,
    VITAL_REFUSED_RANKS,
    VITAL_REFUSED_RECORDS,
    VITAL_COUNT
};

/* A copy, so that a scrape holds up the links only while it is made. */
struct fleet_vitals {
    struct tls_expiry expiry;
    uint64_t agents_expire_unix_s; /* the first of any connected agent's files; 0 if none has any */
    uint64_t turned_away[TURNED_KINDS];
    size_t refused_agents;
    size_t count;
    struct agent_vitals {
        char *node;
        double values[VITAL_COUNT]; /* NaN if unknown */
    } agents[];
};

/* NULL if out of memory. */
struct fleet_vitals *fleet_take_vitals(struct fleet *fleet);
void fleet_vitals_destroy(struct fleet_vitals *vitals);
