/* uplink.h - delivers the spool to the aggregator, and keeps trying. */
#pragma once

#include "agentd/deliver/spool.h"
#include "common/address.h"
#include "common/tls.h"

#include <event2/event.h>

struct uplink_settings {
    const char *aggregator; /* as the administrator wrote it */
    struct address address;
    const char *node;
    struct spool *spool;
    struct loss_log *loss_log;
    uint32_t (*count_ranks)(const void *context); /* attached now, for the Hello */
    const void *context;
};

struct uplink;

struct uplink *uplink_create(struct event_base *base, const struct uplink_settings *settings,
                             struct error *err);
void uplink_destroy(struct uplink *uplink);

/* Before the event loop runs, and at a reload. An open link carries on as it is. */
int uplink_load_tls(struct uplink *uplink, const struct tls_files *files, struct error *err);

/* The spool has a new record. */
void uplink_wake(struct uplink *uplink);

/* Delays the next records by a random time, so that the nodes of a large run send in turn. */
void uplink_hold(struct uplink *uplink, uint32_t world_size);

/* Ends the event loop once the spool is empty, or at the next failure. */
void uplink_finish(struct uplink *uplink);
