/* blocked_time.h - where the main thread sleeps: in MPI, or outside it.
 *
 * The kernel says only how long it slept between two readings. So while it is known to sleep, and
 * a small allowance of time lasts, its calls take the slow path at both ends, and a long call or a
 * long gap between calls gets a reading on each side. Otherwise the bounds are merely wider. */
#pragma once

#include "client/hook/thread/recorder.h"

/* All but the allowance is for the main thread alone, outside any call. */
void blocked_time_start(struct segment_main_thread *sums, const struct recorder *recorder);
void blocked_time_read(const struct recorder *recorder);

/* At the end of the slow work after a call, which may have set the recorder's due time. */
void blocked_time_after_call(struct recorder *recorder, uint64_t end_ticks);

/* Makes the recorder look busy, so that the thread's next call comes to blocked_time_before_call.
 */
void blocked_time_intercept(struct recorder *recorder);
bool blocked_time_intercepts(const struct recorder *recorder);
void blocked_time_before_call(struct recorder *recorder, enum function_id function);

/* As the main thread ends. The next reading may be of another. */
void blocked_time_leave(struct recorder *recorder);

/* The allowance, for any thread. The time from `began_ticks` until now is charged. */
bool blocked_time_can_afford(uint64_t now);
void blocked_time_charge(uint64_t began_ticks);
