/* visitor.h - a replayed trace, call by call, for those who export or draw it. */
#pragma once

#include "aggregatord/analysis/replay/source.h"

/* One event, with all that its request's other events have told of it filled in. So a wildcard
 * receive has its true peer, tag and bytes where it begins too, if it ever ended. */
struct replayed_event {
    struct trace_event event;
    /* Counts from 1; 0 if it is not matched. It is the same in every event of one message, at both
     * ends, or of one instance of a collective. A send has one as long as it may yet be received.
     */
    uint64_t match;
};

/* A call, a run of failed polls, or a gap. Its events' times are on the run's clock, which starts
 * at 0, and on which no message arrives before it was sent. The four parts are its MPI time. */
struct replayed_call {
    uint32_t rank;
    uint32_t thread;
    const struct replayed_event *events;
    size_t event_count;
    uint64_t wait_ns;
    uint64_t transfer_ns;
    uint64_t file_ns;
    uint64_t unclassified_ns;
    int32_t cause; /* the rank that most of its wait is traced to, or TRACE_UNKNOWN */
};

struct replayed_message {
    uint64_t match;
    uint64_t communicator;
    uint64_t bytes;
    int32_t tag;
    struct message_end {
        uint32_t rank;
        uint32_t thread;
        uint64_t ns; /* the start of the call that began the send; the end of the receive's last */
    } sent, received;
};

/* Each function may be NULL, and returns -1, with the cause in err, to end the replay. */
struct replay_visitor {
    /* First. No time is later than span_ns. */
    int (*begin)(void *context, uint64_t span_ns, uint64_t origin_unix_ns, struct error *err);
    /* A thread's calls come in order of time. Those of different threads need not. */
    int (*call)(void *context, const struct replayed_call *call, struct error *err);
    int (*message)(void *context, const struct replayed_message *message, struct error *err);
    void *context;
};
