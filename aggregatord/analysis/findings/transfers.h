/* transfers.h - the transfers that set a run's pace, by the size of their messages. */
#pragma once

#include "aggregatord/analysis/findings/pace.h"

enum transfer_size { TRANSFER_SMALL, TRANSFER_MIDDLING, TRANSFER_LARGE, TRANSFER_SIZES };

/* Means are over the time, so long calls weigh more. */
struct transfer_kind {
    double share;      /* of the transfer time */
    double mean_bytes; /* of a message */
    uint32_t function; /* that has most of the time */
};

struct transfers {
    struct transfer_kind of[TRANSFER_SIZES];
    double queued_s; /* a small call with this long to go is queued behind large messages */
};

/* The shares are 0 if no transfer was sampled. */
int transfers_of(struct transfers *transfers, const struct pace *pace,
                 const struct figures *figures, struct error *err);

/* Of the call at the end of a transfer's chain. */
enum transfer_size transfers_size_of(const struct transfers *transfers,
                                     const struct instant_note *origin);
