/* meter.h - time parallel regions and their threads' work, whichever runtime tells of them. */
#pragma once

#include "client/preload/compiler.h"
#include "proto/segment.h"

/* Identifies a timed region. 0 is a region of one thread, which counts as serial. */
typedef uint64_t meter_ticket;

/* Whether the hook is loaded, is of our version, and is not turned off. */
bool meter_has_hook(void);

void meter_follow(struct segment *segment);

/* Tells the report why figures are missing, or with SEGMENT_GAP_NONE that they are not. */
void meter_set_gap(enum segment_openmp_gap gap);

/* In the thread that starts a region of at most `threads`, before and after it. */
meter_ticket meter_open(uint32_t threads);
void meter_close(meter_ticket ticket);

/* Likewise for teams that run side by side. meter_close ends it. */
meter_ticket meter_open_league(uint32_t teams);

/* In each of the team's threads, as it begins its work. */
void meter_take_slot(meter_ticket ticket, uint32_t number, uint32_t threads);

/* Whether meter_work has any effect in this thread now. */
bool meter_has_slot(void);

/* Returns whether the thread was at work before. */
bool meter_work(bool working);

typedef uintptr_t (*wait_function)(uintptr_t argument);

/* Calls `wait`, in which the thread is idle. */
uintptr_t meter_wait(wait_function wait, uintptr_t argument);
