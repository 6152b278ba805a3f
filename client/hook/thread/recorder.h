/* recorder.h - one thread's private state, and the entry to and exit from a counted call. */
#pragma once

#include "client/hook/base/timebase.h"
#include "client/hook/mpi/abi.h"
#include "client/hook/mpi/communicator_id.h"
#include "client/hook/polls/gaps.h"
#include "client/hook/segment/tracer.h"
#include "client/hook/thread/group_cache.h"
#include "client/hook/thread/nesting.h"
#include "client/hook/thread/sites.h"
#include "client/hook/thread/statuses.h"
#include "client/hook/waits/post_table.h"
#include "client/hook/waits/progress.h"

enum { RECORDER_PEER_BITS = 8, RECORDER_REQUESTS = 65536 };

/* An entry of peer_cache.h. */
struct cached_peer {
    _Alignas(32) mpi_word comm; /* 0 if unused. Any thread may clear it. */
    int rank;
    uint16_t group;   /* its slot in groups.h; 0 for the null process as a source */
    uint16_t channel; /* 0 for none */
    struct segment_peer_row *row;
    union segment_party party;
};

/* A communicator's row and its group fit a request's fields for them. */
#define REQUEST_ROW_MASK 0x7ffU
#define REQUEST_GROUP_MASK 0x3fffU

enum request_kind {
    REQUEST_RECEIVE,
    REQUEST_READ,
    REQUEST_PERSISTENT_RECEIVE,
    REQUEST_PERSISTENT_SEND,
    REQUEST_PERSISTENT_COLLECTIVE,
};

/* What a request handle stands for. */
struct tracked_request {
    uint32_t serial;
    uint32_t group : 14; /* its slot in groups.h */
    uint32_t communicator : 11;
    enum request_kind kind : 3;
    bool doubtful : 1; /* it may have been counted already, if it is empty */
    bool arriving : 1; /* it is a receive or read under way */
    bool active : 1;   /* it is persistent, and yet to complete with nothing to arrive */
    bool cancelled : 1;
    union {
        uint64_t bytes; /* to send at each start, or the most to read */
        uint64_t ticks; /* that a receive took to post */
    };
    union {
        union segment_site site; /* that posted a receive or read */
        struct {
            uint32_t peer; /* of a send */
            int tag;
        };
        uint64_t received_bytes; /* of a collective */
    };
};

_Static_assert((int)SEGMENT_COMMUNICATORS <= (int)REQUEST_ROW_MASK &&
                   (int)GROUPS_SLOTS - 1 <= (int)REQUEST_GROUP_MASK,
               "a request has room for its communicator");

/* What a test's handles are. */
enum repeat_shape { REPEAT_ONE_POINTER, REPEAT_POINTERS, REPEAT_INTEGERS, REPEAT_SHAPES };

/* The last poll, if it was a test that failed. Its requests are in `handles`. */
struct repeated_test {
    uintptr_t keys[REPEAT_SHAPES]; /* 0 but for its own, so that one comparison tells both */
    struct segment_call_row *row;
    uint16_t communicator;
    int count;
    /* The arguments of a repetition wait here, so that its wrapper has no registers to save. */
    const void *requests;
    const int *indices;
    const int *outcome; /* its flag, or how many it completed */
    void *status;
};

/* What the last matched probe has taken, for MPI_Mrecv. */
struct probed_message {
    uint32_t peer;
    uint8_t lane;
    uint8_t turn;
};

/* Inside the window. */
struct thread_costs {
    uint64_t untimed_polls;
    uint64_t measured_ticks; /* in long arrays of requests, and in gaps_read unless that was due */
};

struct recorder {
    /* The call in progress, or NULL. Only an address: the thread may have left that stack. */
    const struct stack_frame *frame;
    const void *return_address;
    struct site *site;
    uint64_t due_ticks;       /* it is "due" from then, for rank_do_periodic_work */
    uint64_t show_from_ticks; /* from then it can afford shown_call.h */
    struct segment_activity *activity;
    struct statuses *statuses;
    size_t watched; /* how many of `handles` the last wait, test or start filled */
    struct repeated_test repeat;
    struct polls polls;
    struct gap_watch gaps;
    struct thread_costs costs;
    bool poll_totalled; /* the last of the untimed is in the totals already */
    struct tracer tracer;
    struct progress_view progress;
    struct thread_rows rows; /* outside the window, rows that nobody reads */

    struct recorder *next;
    bool taken;
    bool is_first;  /* of the thread that initialised MPI */
    bool has_block; /* or else it counts in `spare`, which recorder_flush empties */
    bool outside;
    uint64_t followed_ticks;      /* the marks' changed_ticks when its rows were chosen */
    struct thread_rows set_aside; /* whichever set of rows is not in use */
    struct segment_peer_row nowhere;
    struct cached_peer peer_cache[2]
                                 [1 << RECORDER_PEER_BITS]; /* to destinations, and from sources */
    struct rowless_communicator rowless_communicator;
    struct group_cache group_cache;
    mpi_word cancelled; /* by its last traced MPI_Cancel, until that request ends */
    struct probed_message probed;
    struct nesting nesting;
    struct sites sites;
    struct post posts[POST_TABLE_SLOTS];

    /* Only the pages that are touched take memory. */
    mpi_word handles[RECORDER_REQUESTS];
    struct tracked_request claims[RECORDER_REQUESTS]; /* as they were when the call began */
    struct segment_thread spare;
    struct segment_thread unread;
};

/* NULL before the thread's first call, and whenever the rank is not collecting. */
extern INTERNAL PER_THREAD struct recorder *recorder_current;

/* Zeroed and in no list, or NULL. */
struct recorder *recorder_map(void);

/* Gives block 0 to this thread, and lets others in. Returns NULL on failure. */
struct recorder *recorder_start(struct segment *segment);
void recorder_stop(void);
/* As this thread ends: the next new one carries on in its recorder. */
void recorder_give_back(void *context);
bool recorder_started(void);

/* The first in the list of all, which only grows. */
struct recorder *recorder_newest(void);

/* For a call that finds no recorder, or may be nested. NULL if the call is not to be counted.
 * A call in progress that this one is not part of is suspended, and counts with no time or size. */
struct recorder *recorder_admit(const struct stack_frame *frame, enum function_id function);

/* For a call that returns to find itself suspended, or in another thread than `begun_in`'s. Makes
 * it this thread's call in progress again. NULL if nothing more of it can be counted. */
struct resumption;
struct recorder *recorder_resume(struct recorder *begun_in, const struct stack_frame *frame,
                                 struct resumption *resumption);

/* Chooses the rows for the thread's counts from now on. Requests are followed in any. */
void recorder_count(struct recorder *recorder, bool inside, uint32_t regions);

struct mark {
    enum { MARK_PAUSE, MARK_RESUME, MARK_OPEN, MARK_CLOSE } kind;
    uint32_t region;
};

/* Applies it to all threads, and returns when that was. The others follow as their calls end. */
uint64_t recorder_mark(struct mark mark);

/* Stays 0, as it is after a mark, until the thread has followed that mark. */
void recorder_set_due(struct recorder *recorder, uint64_t due_ticks);

/* For a call that ended when the recorder was due, before its rule. The call and its bytes count
 * if it ended inside the window; its time counts as far as it lay inside. Returns the start to
 * reckon from. */
uint64_t recorder_cross_edges(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks);

/* As polls_settle and polls_break, and they show the agent whether the thread spins. */
uint64_t recorder_settle_poll(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                              bool failed, int requests);
__attribute__((cold)) void recorder_break_polls(struct recorder *recorder, uint64_t ticks);

/* Of all threads. */
struct thread_costs recorder_costs(void);

void recorder_flush(struct recorder *recorder);

/* In every thread. */
void recorder_forget_peers(mpi_word comm);

/* As recorder_show, for MPI_Init and MPI_Finalize. */
void recorder_show_call(struct recorder *recorder, enum function_id function, const void *caller);

/* For a call that has no rule: adds an event for what recorder_show has shown, if it is traced. */
void recorder_trace_shown_call(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                               uint8_t flags);

/* Counts the call in progress, with no size. */
void recorder_end_call(struct recorder *recorder, uint64_t ticks);

/* Other threads read it. */
HOT void recorder_set_frame(struct recorder *recorder, const struct stack_frame *frame)
{
    STORE_RELAXED(recorder->frame, frame);
}

FRAME_REREADS_THREAD struct recorder *recorder_of_this_thread(void)
{
    return recorder_current;
}

/* When a call returns. If not, it is for recorder_resume. */
HOT bool recorder_is_in_call(const struct recorder *recorder, const struct stack_frame *frame)
{
    return !UNLIKELY(recorder != recorder_of_this_thread()) && !UNLIKELY(recorder->frame != frame);
}

HOT void recorder_enter(struct recorder *recorder, struct site *site,
                        const struct stack_frame *frame)
{
    recorder_set_frame(recorder, frame);
    STORE_RELAXED(recorder->return_address, frame_return_address(frame));
    recorder->site = site;
}

/* Before its start. An untimed poll is not shown. */
HOT void recorder_show(struct recorder *recorder, union segment_site site,
                       union segment_party party)
{
    struct segment_activity *activity = recorder->activity;
    STORE_RELAXED(activity->call_site.word, site.word);
    STORE_RELAXED(activity->call_party.word, party.word);
}

HOT struct segment_call_row *recorder_row(struct recorder *recorder, struct site *site,
                                          uint32_t tag)
{
    if (UNLIKELY(site->tag != tag))
        sites_choose_row(&recorder->sites, site, &recorder->rows, tag);
    return site->row;
}

/* The totals learn of it when the clock is next read. */
HOT void recorder_leave_untimed(struct recorder *recorder, struct site *site, uint32_t tag)
{
    recorder_set_frame(recorder, NULL);
    rows_add_to_row(recorder_row(recorder, site, tag), (struct segment_totals){.calls = 1});
}

HOT void recorder_leave(struct recorder *recorder)
{
    SEGMENT_SET(recorder->activity->call_start_ticks, 0);
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* the counters come after */
    recorder_set_frame(recorder, NULL);
}
