/* uplink.h - delivers the spool to the aggregator, and keeps trying. */
#pragma once

#include "agentd/deliver/spool.h"
#include "common/address.h"
#include "common/tls.h"

#include <event2/event.h>
#include <wire.pb-c.h>

struct uplink_settings {
    const char *aggregator; /* as the administrator wrote it */
    struct address address;
    const char *node;
    struct spool *spool;
    struct loss_log *loss_log;
    uint32_t (*count_ranks)(const void *context); /* attached now, for the Hello */
    void (*take_order)(void *context, const Wire__TraceOrder *order);
    void *context;
};

struct uplink;

struct uplink *uplink_create(struct event_base *base, const struct uplink_settings *settings,
                             struct error *err);
void uplink_destroy(struct uplink *uplink);

/* Before the event loop runs, and at a reload. An open link carries on as it is. */
int uplink_load_tls(struct uplink *uplink, const struct tls_files *files, struct error *err);

/* The spool has a new record. */
void uplink_wake(struct uplink *uplink);

/* Sends a trace's block once no record waits. It is neither spooled nor acknowledged, so it may be
 * lost. */
void uplink_send_block(struct uplink *uplink, const struct frame *frame);

/* Delays the next records by a random time, so that the nodes of a large run send in turn. */
void uplink_hold(struct uplink *uplink, uint32_t world_size);

/* Ends the event loop once all has been sent, or at the next failure. */
void uplink_finish(struct uplink *uplink);
