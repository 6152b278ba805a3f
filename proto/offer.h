/* offer.h - what the hook and the launcher say on the agent's socket, a Unix SOCK_SEQPACKET.
 *
 * The hook connects, sends one OFFER_SEGMENT and closes, without ever waiting. It does so when
 * MPI_Init returns, when MPI_Finalize returns, and in between if no agent renews the segment.
 * A repeated offer of one memfd means "sample me now".
 *
 * A private agent listens on an abstract socket (a name that starts with @), which any user could
 * have bound or could connect to: there, each side deals only with a peer of its own user. */
#pragma once

#include "common/caps.h"
#include "proto/segment_sampling.h"

#include <stdint.h>

#define OFFER_DEFAULT_SOCKET "/run/mpiwatch/agent.sock"
#define OFFER_MAGIC UINT32_C(0x6f77706d) /* "mpwo" */

enum offer_kind {
    /* Carries the memfd and, where the kernel has them, a pidfd of the rank. With --hotspots the
     * samplers of segment_sampling.h may follow, and then a Unix socket: closing that lets the next
     * rank send its samplers. No reply. */
    OFFER_SEGMENT = 1,
    /* A launcher keeps a private agent alive until this connection closes. The agent replies at
     * once. A connection closed with no reply met an agent that was leaving: start another. */
    OFFER_HOLD,
    /* On a holding connection: the launcher's program has ended. The agent first takes the offers
     * that are waiting, and replies when the last counts of every ended rank are written. */
    OFFER_RELEASE,
};

enum {
    OFFER_OTHER_DESCRIPTORS = 3, /* besides the samplers */
    OFFER_MOST_DESCRIPTORS = OFFER_OTHER_DESCRIPTORS + SAMPLING_MOST_EVENTS,
};

struct offer {
    uint32_t magic;
    uint32_t kind;
};

/* A site agent that has defaults or ceilings keeps this in a file: its socket's path and a suffix.
 * The file outlasts the agent, so the caps hold while it restarts. */
#define OFFER_POLICY_SUFFIX ".caps"

struct offer_policy {
    uint32_t magic;
    uint32_t version; /* of the segment */
    struct caps_policy policy;
};

struct offer_reply {
    uint32_t ranks_seen; /* since the agent started */
    char failure[512];   /* why results are being lost, or empty */
};
