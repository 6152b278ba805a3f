/* byte_cap.h - what a part may still write under --max-bytes.
 *
 * Each rank brings an equal share of the run's cap, so no node need ask another. All ranks stop
 * at the age that a share buys a typical rank (schedule_affordable_ns). A part whose records are
 * larger than that writes fewer of them, and stops sooner only if even that fails. */
#pragma once

#include "agentd/record/record.h"

#define BYTE_CAP_UNLIMITED UINT64_MAX

/* Each kind of record may also use the bytes that are held back from the kind above it. */
enum byte_cap_claim {
    BYTE_CAP_ROUTINE,
    BYTE_CAP_CLOSING, /* the figures at the cap, and once more after the agent's restart */
    BYTE_CAP_FINAL,
};

struct byte_cap {
    uint64_t detail_bytes; /* of the latest detail with whole tables, written or not */
};

/* The smallest byte cap of any of the ranks, or 0. */
uint64_t byte_cap_of_run(const struct record_source *source);

uint64_t byte_cap_room(const struct byte_cap *cap, const struct record_source *source,
                       enum byte_cap_claim claim);

/* Whether the part is spending too fast for its bytes to last, at this age of the window. */
bool byte_cap_is_ahead(const struct byte_cap *cap, const struct record_source *source,
                       uint64_t age_ns);

/* Shares the cost among the ranks, whose segments remember it. */
void byte_cap_charge(const struct record_source *source, uint64_t bytes);
