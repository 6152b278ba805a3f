/* calls.h - one rank's calls in the order in which they began, over all its threads, with the two
 * ends of each request joined in one half. */
#pragma once

#include "aggregatord/analysis/replay/streams.h"

/* A survey notes the rank's long requests. Later passes then know how every request ends when
 * they meet its beginning, and need read ahead no further than the rank's reach. */
struct rank_calls *rank_calls_create(struct replay *replay, struct traced_rank *rank,
                                     bool is_survey);
void rank_calls_destroy(struct rank_calls *calls);

/* For the caller to destroy. NULL at the end. */
struct traced_call *rank_calls_next(struct rank_calls *calls);

/* `index` is among the rank's streams. */
const struct stream_cursor *rank_calls_cursor(const struct rank_calls *calls, size_t index);
