/* byte_cap.h - what a part may still write under --max-bytes.
 *
 * Each rank brings an equal share of the run's budget, so no node need ask another. All ranks stop
 * at the age that a share buys a typical rank (schedule_affordable_ns). A part whose records are
 * dearer than that writes fewer of them, and stops sooner only if even that fails. */
#pragma once

#include "agentd/record/record.h"

#define BUDGET_UNLIMITED UINT64_MAX

/* Each may use what is held back from the one before. */
enum budget_claim {
    BUDGET_ROUTINE,
    BUDGET_CLOSING, /* the figures at the cap, and once more after the agent's restart */
    BUDGET_FINAL,
};

struct budget {
    uint64_t detail_bytes; /* of the latest detail with whole tables, written or not */
};

/* The tightest that any of the ranks has, or 0. */
uint64_t budget_of_run(const struct record_source *source);

uint64_t budget_room(const struct budget *budget, const struct record_source *source,
                     enum budget_claim claim);

/* Whether it has spent more than will let it last, at this age of the window. */
bool budget_is_ahead(const struct budget *budget, const struct record_source *source,
                     uint64_t age_ns);

/* Shares the cost among the ranks, whose segments remember it. */
void budget_charge(const struct record_source *source, uint64_t bytes);
