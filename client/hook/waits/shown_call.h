/* shown_call.h - the path and tag of the main thread's call in progress, in case it hangs. */
#pragma once

#include "client/hook/thread/recorder.h"

/* After paths_open. With `is_rationed`, calls are shown only as far as their time allows. */
void shown_call_open(struct segment_shown_call *shown, struct recorder *recorder, bool is_rationed);

struct shown_tag {
    int32_t tag; /* as in struct segment_shown_call */
    bool only_receives;
};

/* For the recorder's call in progress, of whose requests it has `requests` in its handles.
 * `tag` is for a call with none. Returns the time afterwards, and keeps errno. */
__attribute__((cold)) uint64_t shown_call_write(struct recorder *recorder, uint64_t now_ticks,
                                                struct shown_tag tag, size_t requests);
