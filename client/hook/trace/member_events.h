/* member_events.h - calls that have an event for each member of some group. `event` has all but the
 * peer. */
#pragma once

#include "client/hook/rules/collectives.h"
#include "client/hook/thread/recorder.h"

/* After the event of a neighbourhood collective. */
void trace_neighbours(struct recorder *recorder, const struct ring_event *event, mpi_word comm,
                      struct blocks received);

/* A call that opens or closes an epoch on this window. */
void trace_epoch(struct recorder *recorder, const struct ring_event *event, uint16_t window);
