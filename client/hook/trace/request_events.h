/* request_events.h - the events of the calls that start, complete or look at requests. */
#pragma once

#include "client/hook/thread/recorder.h"

/* Before the call's rule, which forgets them: copies what the completed requests stood for. */
void trace_claim_completed(struct recorder *recorder, const int *indices, int completed);

/* The rest come after the rule. The arguments are as for requests_complete. */
void trace_completion(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                      const int *indices, const void *statuses, int completed);

/* A receive ends where it is first found complete. Its claim is the recorder's first. */
void trace_peek(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                mpi_word request, const void *status);

void trace_start(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                 const void *requests, int count);

/* Any call that returned an error. It ends those of its requests that it freed. */
COLD void trace_failure(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                        const void *requests, int count);
