/* trace_event.h - the words of trace.h's events, which the hook uses too. */
#pragma once

/* Stored: append only. */
enum trace_operation {
    TRACE_OTHER, /* nothing that is followed, or only the end of a request */
    TRACE_GAP,   /* no call: events are missing between its two times. `tag` is a trace_gap_cause */
    TRACE_POLLS, /* `number` polls in a row that found nothing, from the first to the last */
    TRACE_SEND,
    TRACE_RECEIVE, /* also a matched probe, which takes the message; MPI_Mrecv is then TRACE_OTHER
                    */
    TRACE_PROBE,   /* it found a message, and left it for a receive */
    /* All members take part: also a call that makes a communicator, window or file, a fence, and a
     * file's collective calls. These have the file's id, and a split one has a request.
     * `peer` is the root, and `tag` the function, which for a persistent one is its *_init. */
    TRACE_COLLECTIVE,
    /* `peer` is a source of the neighbourhood collective before it; `number` is 0 if it sends
     * nothing. */
    TRACE_NEIGHBOUR,
    TRACE_PUT, /* from here on `communicator` is the window's id. Also an accumulate. */
    TRACE_GET,
    TRACE_POST, /* these four have an event for each peer of the epoch's group */
    TRACE_START,
    TRACE_COMPLETE,
    TRACE_EXPOSED, /* MPI_Win_wait, or the MPI_Win_test that succeeded */
    TRACE_LOCK,    /* in these three `peer` is the target, or TRACE_ANY. `tag` is 1 if exclusive. */
    TRACE_UNLOCK,
    TRACE_FLUSH,
    TRACE_FILE,
    TRACE_OPERATION_COUNT,
};

/* A blocking operation both begins and ends. Otherwise two events share its `request`, and what
 * either leaves unknown the other may tell. Some MPIs give one handle to all requests that are
 * complete at once, so several may be open under one; they end in the order in which they began. */
enum trace_flag {
    TRACE_BEGINS = 1,
    TRACE_ENDS = 2,
    TRACE_DEFINES = 4,      /* a persistent request, for each later event that begins it */
    TRACE_SAME_CALL = 8,    /* as the event before, whose times and site it repeats */
    TRACE_CANCELLED = 16,   /* with TRACE_ENDS: nothing was sent or received */
    TRACE_FREED = 32,       /* with TRACE_ENDS: the request was freed, and goes on unseen */
    TRACE_FAILED = 64,      /* the call returned an error */
    TRACE_UNFINISHED = 128, /* the call had not returned when the stream ended */
};

enum trace_gap_cause {
    TRACE_GAP_OVERRUN,  /* the agent fell behind */
    TRACE_GAP_PAUSE,    /* nothing was counted either: a pause, --start-after or a cap */
    TRACE_GAP_UNTRACED, /* before or between the windows that were asked for */
    TRACE_GAP_BUDGET,
    TRACE_GAP_MISSING, /* blocks were lost or damaged on their way */
    /* The rank was stopped, so no event is missing. If that was inside the next call, the gap has
     * no length, and its `sent_bytes` are the nanoseconds that the call was stopped for. */
    TRACE_GAP_SUSPENDED,
    TRACE_GAP_CAUSE_COUNT,
};

/* For a peer or a tag. */
enum { TRACE_UNKNOWN = -1, TRACE_ANY = -2, TRACE_NOBODY = -3 };

/* For the whole run, unless it has a --max-bytes. */
#define TRACE_DEFAULT_BYTES 1000000000
