/* member_events.h - calls that have an event for each member of some group. `event` has all but the
 * peer. */
#pragma once

#include "client/hook/thread/recorder.h"

/* After the event of a neighbourhood collective. */
void trace_neighbours(struct recorder *recorder, const struct ring_event *event, mpi_word comm);

/* MPI_Win_post and MPI_Win_start, with their MPI_Group. */
void trace_open_epoch(struct recorder *recorder, const struct ring_event *event, uint16_t window,
                      mpi_word group);

/* The calls that close those epochs. If the opening was not traced, the peer is unknown. */
void trace_close_epoch(struct recorder *recorder, const struct ring_event *event, uint16_t window);
