/* port_evidence.h - compare one kind of port with the payload that left a run's nodes. */
#pragma once

#include "aggregatord/analysis/timeline/timeline.h"

/* What the network that carried the run must have sent. */
struct payload {
    double proven_bytes; /* point-to-point between nodes */
    double least_bytes;  /* with the least that collectives send, if they span nodes */
    double most_bytes;
};

struct payload port_evidence_payload(const struct figures *whole);

/* A smaller payload cannot be told from a node's background traffic. */
#define LEAST_PAYLOAD_BYTES 1e6

enum rating {
    RATING_RULED_OUT, /* it cannot have carried most of the payload */
    RATING_UNLIKELY,  /* the same, unless collectives stayed on nodes or its counters missed it */
    RATING_UNREAD,
    RATING_BUSY,  /* it may have carried most of the payload */
    RATING_AMPLE, /* or all of it */
};

struct port_evidence {
    enum rating rating;
    double tx_bytes;
    bool matches; /* it sent no more than the payload explains, and the nodes received as much */
    bool follows; /* its traffic rose and fell with the payload */
};

struct port_evidence port_evidence_of(const struct figures *whole, const struct timeline *fine,
                                      const struct payload *payload, uint32_t kind);
