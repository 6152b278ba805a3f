/* sampler.h - the hook's side of --hotspots; see proto/segment_sampling.h.
 * None of it is on the usual path of a call. Call the rest only if `sampler` is set. */
#pragma once

#include "client/hook/segment/offer.h"
#include "client/hook/thread/recorder.h"

extern INTERNAL struct sampler *sampler;

/* In the thread that initialised MPI. It notes a refusal in the segment. It may wait a second for
 * the samplers of the node's other ranks to reach the agent. */
void sampler_start(struct segment *segment);

/* If the rank goes uncollected after all. */
void sampler_abandon(void);

/* In that thread too. The first offers the segment with the samplers that were just opened. The
 * second does so with new ones, with exponential back-off, while no agent reads them. */
void sampler_offer(struct offer_sender *sender, uint64_t now_ticks);
void sampler_repeat_offer(struct offer_sender *sender, uint64_t now_ticks);

void sampler_adopt_thread(const struct recorder *recorder);

/* For a call that ended when the recorder was due, while it still shows as in progress. */
void sampler_note_call(const struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks);

/* When the recorder must next be due, so that no call with a sample in it goes unnoted. */
uint64_t sampler_due(const struct recorder *recorder, uint64_t end_ticks);

/* One thread at a time, before the pause shows as over. */
void sampler_note_pause(uint64_t from_ticks, uint64_t until_ticks);

/* Lets go of the main thread's ring, if this is that thread. */
void sampler_stop(void);
