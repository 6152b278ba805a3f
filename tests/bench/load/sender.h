/* sender.h - a simulated agent's spool and link. It keeps records until they are acknowledged. */
#pragma once

#include "common/tls.h"
#include "proto/codec.h"

#include <event2/event.h>
#include <netinet/in.h>

/* Since whoever reads it last cleared it. */
struct readings {
    uint64_t records;
    uint64_t bytes;
    uint64_t slowest_ack_ns;
    uint64_t oldest_totals_ns; /* how old a node's stored totals were when newer ones came */
    uint64_t latest_record_ns; /* how long after its time this process got round to making one */
};

/* Of libevent. All other events have the middle one. */
enum { PRIORITY_RECORDS = 2 };

/* What all senders share. */
struct network {
    struct event_base *base;
    SSL_CTX *tls;
    struct sockaddr_in aggregator;
    struct codec *codec;
    double speed; /* of simulated time */
    uint64_t draws;
    uint64_t streams;
    uint64_t connected; /* those of them whose Hello has been answered */
    uint64_t spooled_records;
    uint64_t spooled_bytes;
    uint64_t refused;
    struct readings readings;
};

struct sender;

struct sender *sender_create(struct network *network, const char *node, struct error *err);
void sender_destroy(struct sender *sender);

/* `made_ns` is when an agent would have made the record, on the monotonic clock. */
int sender_keep(struct sender *sender, const struct frame *frame, uint64_t made_ns,
                struct error *err);

/* How long the oldest record has been in the spool; 0 if there is none. */
uint64_t sender_lag_ns(const struct sender *sender);
