/* channels.h - sends and receives, paired in MPI's order. */
#pragma once

#include "aggregatord/analysis/replay/state.h"

struct channels *channels_create(struct replay *replay);

/* What is still queued is counted as unmatched, or as never received. */
void channels_destroy(struct channels *channels);

/* Takes a rank's halves in the order in which it posted them. Besides messages, they may be of
 * post, start, complete and wait, which tell their peers as if by messages. */
void channels_post(struct channels *channels, struct half *half);

/* For a receive that cannot wait any longer for its send. */
void channels_give_up(struct channels *channels, struct half *half);

/* From here on, the rank's channels are out of step. */
void channels_break(struct traced_rank *rank);

bool half_is_send(const struct half *half);
