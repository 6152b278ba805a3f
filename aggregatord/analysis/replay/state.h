/* state.h - what the stages of a replay share.
 *
 * A rank's calls are read (calls.c), put in order of time with all others and matched (sweep.c),
 * and queued on their thread's lane until enough of their future is known to split them (split.c).
 * Every table is bounded. One that is full forgets its oldest rows, and what depended on them is
 * then unmatched. Out of memory sets `failed`, which ends the pass. */
#pragma once

#include "aggregatord/analysis/replay/agenda.h"
#include "aggregatord/analysis/replay/lookup.h"
#include "aggregatord/analysis/replay/replay.h"
#include "common/array.h"
#include "common/saturating.h"
#include "common/units.h"
#include "proto/function.h"
#include "proto/limits.h"

#include <sys/queue.h>

enum { REPLAY_TABLE_ROWS = 1 << 17 };

/* A smaller message travels without a handshake under every MPI. */
enum { EAGER_BYTES = 1 << LIMIT_SMALL_SIZE_CLASS };

static inline int64_t later_ns(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t earlier_ns(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Someone else's half of a message or a collective. */
struct counterpart {
    struct lane *lane;
    int64_t posted_ns; /* NEVER_NS until the sweep has met it */
    struct half *half; /* NULL once that is freed */
};

struct peer_list {
    uint32_t count;
    int32_t ranks[];
};

enum half_match { HALF_NEW, HALF_PENDING, HALF_MATCHED, HALF_UNMATCHED };

/* One rank's share in a message, a collective or an epoch, from its beginning to its end. */
struct half {
    /* All that its events tell. The times are of the call that ended it, on the rank's clock. */
    struct trace_event event;
    uint32_t references;
    bool is_told;    /* reading further would tell no more */
    bool has_ended;  /* within the trace */
    bool ends_alone; /* its last call received nothing else */
    bool is_blocking;
    bool is_over; /* the split has passed its end */
    bool is_twin; /* the second half of one event */
    bool is_in_step;
    uint8_t matching; /* enum half_match */

    uint64_t position; /* of its first event among the rank's */
    struct half *next_of_handle, *last_of_handle;
    TAILQ_ENTRY(half) open;

    struct lane *lane;
    int64_t posted_ns;
    uint64_t match;
    uint32_t epoch;
    uint32_t start;  /* of a persistent collective: which one, from 1; 0 if unknown */
    uint32_t member; /* its row in the meeting */
    struct counterpart counterpart;
    struct collective *collective;
    struct channel *channel; /* while it is queued */
    struct half *next_queued;
    TAILQ_ENTRY(half) queued;
    struct lane *parked;      /* whose call cannot end before the counterpart is posted */
    struct half *twin;        /* owned */
    struct peer_list *peers;  /* owned: sources, or the targets of a flush */
    struct need_set *awaiter; /* and the need, of the call in progress that ends it */
    uint32_t need;
};

TAILQ_HEAD(half_list, half);

struct half *half_create(const struct trace_event *event);
void half_release(struct half *half);

/* One instance of a collective. */
struct collective {
    uint32_t references;
    uint32_t size;   /* of its communicator */
    uint32_t joined; /* the rest of the members are expected */
    uint32_t root;   /* its row, plus 1 */
    bool is_doomed;  /* a member is not traced */
    bool has_absent; /* `members` has rows for those that have not come yet */
    bool is_open;    /* in the table, for more to join */
    uint16_t function;
    uint64_t match;
    int64_t last_ns; /* the latest arrival */
    struct lookup_key key;
    struct collective_member {
        struct counterpart counterpart;
        int64_t order_ns; /* ascends, and is the arrival but for ranks that the sweep held back */
        /* The rest is for the clocks. */
        int64_t ended_ns; /* NEVER_NS if it needed nobody for sure */
        int64_t lasted_ns;
        struct peer_list *sources; /* owned: those that it needed, in a neighbourhood collective */
        bool ends_promptly;        /* once its sources have come: nothing else held its call */
    } * members;
    uint32_t count;
    struct lookup_table rows; /* by rank, plus 1: only with neighbours or absent members */
    struct need_set *needs;   /* shared by all who wait in it */
    TAILQ_ENTRY(collective) open;
};

/* A call, a run of failed polls or a gap. */
struct traced_call {
    struct traced_call *next;
    struct lane *lane;
    struct traced_call *ender; /* of failed polls: the call that found what they looked for */
    int64_t start_ns;          /* on the rank's clock until the sweep takes it, then the run's */
    int64_t end_ns;
    int64_t mpi_ns; /* as measured */
    uint32_t count;
    uint32_t settled; /* so many of its halves are known to be matched or not */
    bool is_last;     /* of its stream */
    bool is_pushed;
    struct half *probed;  /* of MPI_Mrecv: its message */
    struct half **halves; /* for each event, or NULL */
    struct replayed_event events[];
};

void traced_call_destroy(struct traced_call *call);

static inline const struct trace_shape *traced_call_shape(const struct traced_call *call)
{
    return &call->events[0].event.shape;
}

/* With thousands of ranks, a call has left the processor's caches by the time of its turn. */
static inline void traced_call_prefetch(const struct traced_call *call)
{
    for (size_t at = 0; call && at < sizeof *call + 2 * sizeof *call->events; at += 64)
        __builtin_prefetch((const char *)call + at);
}

/* The half that the event ends, if the call can have waited for it. */
static inline struct half *traced_call_ends(const struct traced_call *call, uint32_t index)
{
    const unsigned flags = call->events[index].event.shape.flags;
    return flags & (TRACE_FREED | TRACE_CANCELLED) || !(flags & (TRACE_ENDS | TRACE_UNFINISHED))
               ? NULL
               : call->halves[index];
}

enum activity {
    ACTIVITY_UNKNOWN,
    ACTIVITY_OUTSIDE,
    ACTIVITY_WAIT,
    ACTIVITY_TRANSFER,
    ACTIVITY_FILE,
    ACTIVITY_COUNT
};

/* What a thread is doing at one instant, and why. */
struct standing {
    enum activity activity;
    int32_t peer;              /* the rank that decides it, or TRACE_UNKNOWN */
    const struct lane *origin; /* the end of the chain: who computes, or moves data */
    int32_t origin_peer;       /* with whom it moves data */
    bool is_deadlocked;
};

enum { CALL_SENDERS = 8 };

/* For the clocks: the last sender to one call from each of the first few other nodes. */
struct call_senders {
    int64_t received_ns;
    int64_t last_sent_ns; /* from any node */
    uint32_t count;
    struct call_sender {
        struct clock_bound *bound;
        int64_t sent_ns, blocked_ns;
    } list[CALL_SENDERS];
};

/* One thread of a rank. */
struct lane {
    struct traced_rank *rank;
    uint32_t thread;
    struct traced_call *first, *last; /* swept, and not yet split */

    struct agenda_entry parking;
    struct traced_call *parked; /* its last call, whose end may yet be pushed */
    uint32_t blockers;
    bool is_overdue;
    int64_t fitted_ns, placed_ns; /* the end of its last call, before and after pushing */
    struct traced_call *polls;    /* the first of those that lack an ender */
    struct half *probed;          /* for MPI_Mrecv */
    struct call_senders senders;

    struct agenda_entry turn;
    struct standing standing;
    bool polls_in_vain; /* its call is of polls whose end is not known */
    bool is_stale;
    struct lane *next_stale;
    struct dependence *dependence;
    struct call_tally *tally;
    bool is_inside; /* the split has begun its first call */
    bool has_begun; /* and its time is counted up to: */
    int64_t counted_ns;
};

/* Sends or receives that may have been any of several, so that later ones are out of step. */
struct doubt {
    uint64_t communicator;
    int32_t peer, tag;
    uint32_t times;
    bool is_send;
};

enum { RANK_DOUBTS = 8, RANK_PEER_BITS = 9 };

struct traced_rank {
    uint32_t rank;
    uint32_t clock;
    size_t first_stream, stream_count;
    struct lane *lanes; /* the first is of thread 0 */
    uint32_t lane_count;

    /* From the survey. */
    int64_t init_ns;
    bool has_events, has_start, has_gaps, has_end;
    bool starts_broken;          /* a thread's first events are missing */
    uint64_t reach;              /* a request that ends further off is among the long ones */
    struct half **long_requests; /* by position */
    size_t long_count;
    struct replayed_rank figures;
    struct replayed_peer *other_peers;                 /* its row for those that have none */
    uint64_t listed_peers[(1 << RANK_PEER_BITS) / 64]; /* by hash: those that may have one */

    struct rank_calls *calls;
    struct traced_call *next; /* for the sweep to take */
    struct agenda_entry due;
    uint32_t epoch;       /* 0 while nothing is missing since MPI_Init; it rises at each doubt */
    bool has_lost_events; /* so far */
    int64_t gap_until_ns;
    struct doubt doubts[RANK_DOUBTS];
    uint32_t doubt_count;

    uint32_t lanes_inside; /* in MPI */
    uint32_t lanes_unknown;
    struct watcher {
        struct need_set *set;
        uint32_t need;
    } * watchers;
    uint32_t watcher_count, watcher_room;
    bool is_changed;
    struct traced_rank *next_changed;
};

struct replay {
    const struct trace_source *source;
    struct replay_options options;
    const struct replay_visitor *visitor;
    struct replayed_totals totals;
    bool failed;
    struct error err;

    struct traced_rank *ranks;
    size_t rank_count;
    size_t lane_count;
    struct traced_rank **by_rank; /* of the world */
    struct lookup_table rosters;  /* by communicator: a peer_list of the members that are traced */
    size_t open_requests;
    size_t held_events; /* swept, and not yet split */
    uint64_t matches;

    struct clock_fit *clocks;
    uint32_t clock_count;
    bool fits_clocks; /* the pass only gives the clocks their samples */
    struct sweep *sweep;
    struct channels *channels;
    struct collectives *collectives;
    struct lookup_table windows;
    struct lookup_table unended;
    int64_t from_ns, until_ns; /* the stretch that the options ask for */
    struct tallies *tallies;
};

/* These two yield their argument. */
static inline bool replay_holds(struct replay *replay, bool had_memory)
{
    if (!had_memory && !replay->failed)
        error_describe(&replay->err, "out of memory for the replay of the trace");
    replay->failed |= !had_memory;
    return had_memory;
}

static inline void *replay_check(struct replay *replay, void *memory)
{
    replay_holds(replay, memory != NULL);
    return memory;
}

/* Whether what happened at that instant is counted in this pass. */
static inline bool replay_counts(const struct replay *replay, int64_t ns)
{
    return !replay->fits_clocks && ns >= replay->from_ns && ns <= replay->until_ns;
}

/* NULL for a rank that has no trace, and for TRACE_ANY and its like. */
static inline struct traced_rank *replay_rank(const struct replay *replay, int32_t rank)
{
    struct traced_rank *found = rank < 0 ? NULL : replay->by_rank[rank];
    return found && found->has_events ? found : NULL;
}

/* Appends to a list that may be NULL. */
void peer_list_add(struct replay *replay, struct peer_list **list, int32_t rank);
