/* segment.h - the shared memory of one rank: a sealed, sparse memfd of one struct segment, and
 * then the rings of segment_trace.h.
 *
 * The hook writes it and may die at any instruction; any user can forge one. So:
 * - counters are cumulative aligned words, each with one writer;
 * - tables are dense and only grow: a row's key is written before its table's count of used rows;
 * - facts that must change together are in the status, which has two slots;
 * - the agent copies the used parts with pread and checks the copy. It never maps the tables, since
 *   touching a hole would charge the page to the agent.
 * A new table goes at the end of a block, a new key column in its rows, and the version rises. */
#pragma once

#include "common/caps.h"
#include "common/saturating.h"
#include "common/scale.h"
#include "proto/batch.h"
#include "proto/segment_counters.h"
#include "proto/segment_instants.h"
#include "proto/segment_openmp.h"
#include "proto/segment_paths.h"
#include "proto/segment_sampling.h"
#include "proto/segment_stacks.h"
#include "proto/segment_suspension.h"
#include "proto/stopwatch.h"
#include "proto/ticks.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>

#define SEGMENT_MAGIC UINT64_C(0x686374617769706d) /* "mpiwatch" */
#define SEGMENT_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

/* The row that takes a thread's sends when its table is full, or the peer has no world rank. */
#define SEGMENT_PEER_OTHER UINT32_MAX

enum {
    SEGMENT_VERSION = 3,
    SEGMENT_THREADS = 64,
    SEGMENT_REGIONS = 32,
    SEGMENT_FIRST_REGION = 5, /* MPI_Pcontrol's lower levels are not regions */
    /* Rows that belong to regions have room of their own, so they never crowd out the others. */
    SEGMENT_PLAIN_CALL_ROWS = 512,
    SEGMENT_REGION_CALL_ROWS = 1024,
    /* Likewise those with a key. The last quarter is kept for keys that name no communicator. */
    SEGMENT_EARNED_ROWS = 512, /* of these and of the plain peers, for costly keys that come late */
    SEGMENT_KEYED_CALL_ROWS = 4096 + SEGMENT_EARNED_ROWS,
    SEGMENT_CALL_ROWS =
        SEGMENT_PLAIN_CALL_ROWS + SEGMENT_REGION_CALL_ROWS + SEGMENT_KEYED_CALL_ROWS,
    /* Past the first of each, only a costly one gets a row. */
    SEGMENT_FIRST_MODULES = 128,
    SEGMENT_MODULES = SEGMENT_FIRST_MODULES + SEGMENT_EARNED_ROWS,
    SEGMENT_FIRST_COMMUNICATORS = 512,
    SEGMENT_COMMUNICATORS = SEGMENT_FIRST_COMMUNICATORS + 2 * SEGMENT_EARNED_ROWS,
    SEGMENT_BUILD_ID_BYTES = 32,
    SEGMENT_PLAIN_PEER_ROWS = 4096 + SEGMENT_EARNED_ROWS,
    SEGMENT_REGION_PEER_ROWS = 2048,
    SEGMENT_PEER_ROWS = SEGMENT_PLAIN_PEER_ROWS + SEGMENT_REGION_PEER_ROWS,
    SEGMENT_NAME_BYTES = 128,
    SEGMENT_TEXT_BYTES = 512,
    SEGMENT_NETWORK_BYTES = 1536,
};

#define SEGMENT_BATCH_TEXT(name) char name[SEGMENT_NAME_BYTES];
struct segment_batch {
    BATCH_TEXTS(SEGMENT_BATCH_TEXT)
};

enum segment_trace_mode { SEGMENT_TRACE_NONE, SEGMENT_TRACE_WHOLE, SEGMENT_TRACE_LAST };

/* Written once, before the first offer. Texts end in NUL and may hold any other byte. */
struct segment_identity {
    uint64_t instance;   /* random: tells this process from any other with the same rank */
    uint64_t launch;     /* equal for the ranks of one MPI_COMM_WORLD; may recur in a later one */
    uint64_t invocation; /* the `aggctl run` above this rank, or 0 */
    uint64_t process_start_ticks;
    uint64_t init_end_ticks;
    struct caps asked;
    struct caps caps;      /* in force, under the policy that the hook found */
    uint32_t ticks_source; /* enum ticks_source */
    uint32_t launch_guessed;
    uint32_t restart; /* how often the scheduler has requeued the job */
    uint32_t world_rank;
    uint32_t world_size;
    uint32_t ranks_chosen; /* how many of the world are in rank_list; 0 without one */
    uint32_t appnum;
    uint32_t sampling; /* enum segment_sampling_state, as of the latest offer */
    uint32_t trace;    /* enum segment_trace_mode */
    char job[SEGMENT_NAME_BYTES];
    struct segment_batch batch;
    char name[SEGMENT_NAME_BYTES]; /* the user's --name, or empty */
    char label[SEGMENT_TEXT_BYTES];
    char rank_list[SEGMENT_TEXT_BYTES]; /* the user's --ranks, or empty */
    char executable[SEGMENT_TEXT_BYTES];
    char library[SEGMENT_NAME_BYTES];             /* "Open MPI v4.1.4" */
    char ignored_settings[SEGMENT_TEXT_BYTES];    /* a line for each bad MPIWATCH_* value */
    char network_settings[SEGMENT_NETWORK_BYTES]; /* NAME=value lines */
};

enum segment_phase { SEGMENT_RUNNING = 1, SEGMENT_FINALIZING, SEGMENT_FINALIZED };

enum segment_cap { SEGMENT_CAP_NONE, SEGMENT_CAP_TIME, SEGMENT_CAP_BYTES };

/* Either end may lie in the future, so it is exact even if the rank makes no call at that moment.
 * The end that a cap or a stop sets is put off by the time paused: see segment_clocks_at. */
struct segment_window {
    uint64_t from_ticks;
    uint64_t until_ticks; /* TICKS_NEVER while no end is known */
    uint64_t cap;         /* enum segment_cap: what ends it then */
};

/* The agent's order to end the window. It is given SEGMENT_STOP_NOTICE_MS ahead, and a thread looks
 * for it in any call that ends SEGMENT_CHECK_MS after its last look, so none counts past it. */
struct segment_stop {
    uint64_t cap;
    uint64_t at_ticks; /* 0 for no order */
};
enum { SEGMENT_CHECK_MS = 250, SEGMENT_STOP_NOTICE_MS = 300 };

static inline struct segment_window segment_window_stopped(struct segment_window window,
                                                           struct segment_stop stop)
{
    if (stop.at_ticks && stop.at_ticks < window.until_ticks) {
        window.until_ticks = stop.at_ticks;
        window.cap = stop.cap;
    }
    return window;
}

static inline bool segment_window_holds(const struct segment_window *window, uint64_t ticks)
{
    return window->from_ticks <= ticks && ticks < window->until_ticks;
}

/* How much of the time between two moments is inside. */
static inline uint64_t segment_window_overlap(const struct segment_window *window, uint64_t from,
                                              uint64_t to)
{
    from = max_u64(from, window->from_ticks);
    to = min_u64(to, window->until_ticks);
    return saturating_between(from, to);
}

/* The first edge after a moment, or TICKS_NEVER. */
static inline uint64_t segment_window_next_edge(const struct segment_window *window, uint64_t ticks)
{
    if (ticks >= window->until_ticks)
        return TICKS_NEVER;
    const bool opens = ticks < window->from_ticks && window->from_ticks < window->until_ticks;
    return opens ? window->from_ticks : window->until_ticks;
}

/* A rank's time up to some moment. */
struct segment_clocks {
    struct segment_window window; /* as it then stands, with the pauses in it */
    uint64_t window_ticks;        /* without them */
    uint64_t paused_ticks;
    bool paused;
};

/* `pause` is the stopwatch of struct segment_marks. */
static inline struct segment_clocks segment_clocks_at(struct segment_window planned,
                                                      struct segment_stop stop, uint64_t pause,
                                                      uint64_t ticks)
{
    struct segment_window uncapped = planned;
    if (planned.cap != SEGMENT_CAP_NONE)
        uncapped.until_ticks = TICKS_NEVER;
    const uint64_t paused = stopwatch_read(pause, segment_window_overlap(&uncapped, 0, ticks));
    if (planned.cap != SEGMENT_CAP_NONE &&
        __builtin_add_overflow(planned.until_ticks, paused, &planned.until_ticks))
        planned.until_ticks = TICKS_NEVER;
    if (stop.at_ticks && __builtin_add_overflow(stop.at_ticks, paused, &stop.at_ticks))
        stop.at_ticks = TICKS_NEVER;
    const struct segment_window window = segment_window_stopped(planned, stop);
    const uint64_t spanned = segment_window_overlap(&window, 0, ticks);
    return (struct segment_clocks){.window = window,
                                   .window_ticks = saturating_between(paused, spanned),
                                   .paused_ticks = paused,
                                   .paused = stopwatch_runs(pause)};
}

/* A reading of the process's CPU clock, which counts all threads. */
struct segment_cpu {
    uint64_t read_ticks;
    uint64_t process_ns;
    uint64_t window_ns;    /* the part of it that was used inside the window */
    uint64_t paused_ticks; /* until the reading */
};

/* Moves on to a later reading. What was used across an edge is shared out by time. */
static inline void segment_cpu_advance(struct segment_cpu *cpu, const struct segment_window *window,
                                       uint64_t ticks, uint64_t paused_ticks, uint64_t process_ns)
{
    if (ticks <= cpu->read_ticks || process_ns < cpu->process_ns)
        return;
    const uint64_t spanned = segment_window_overlap(window, cpu->read_ticks, ticks);
    const uint64_t paused = saturating_between(cpu->paused_ticks, paused_ticks);
    cpu->window_ns += scale_amount(process_ns - cpu->process_ns,
                                   saturating_between(paused, spanned), ticks - cpu->read_ticks);
    cpu->read_ticks = ticks;
    cpu->process_ns = process_ns;
    cpu->paused_ticks = paused_ticks;
}

/* Published about once a second, from inside an MPI call, and whenever the phase changes. */
struct segment_status {
    uint64_t phase; /* enum segment_phase */
    uint64_t published_ticks;
    uint64_t finalize_end_ticks;
    struct segment_window window;
    struct segment_cpu cpu;
    uint64_t peak_rss_bytes;
    uint64_t overhead_ticks;  /* the hook's own estimated cost inside the window; 0 if unknown */
    uint64_t missed_requests; /* that the hook could not follow, so that their bytes are missing */
};

/* A region's row number is its bit in a set of regions. */
struct segment_region {
    uint64_t number;
    uint64_t entries;
    uint64_t window; /* stopwatches on the rank's two clocks, which run while the region is open */
    uint64_t paused;
};

/* What MPI_Pcontrol has done. It may be called too often for the status ever to hold still, so each
 * word stands alone. A reader that takes the time before it copies them never counts too much. */
struct segment_marks {
    struct segment_region regions[SEGMENT_REGIONS];
    _Alignas(64) uint64_t pause; /* a stopwatch on the time since the window opened */
    uint64_t paused_at_ticks;
    uint64_t changed_ticks;   /* the latest pause, resumption, opening or closing */
    uint64_t refused_entries; /* into regions that found no row */
    uint32_t open_regions;
    uint32_t regions_used;
    struct segment_stretches long_stretches; /* between two changes, and not paused */
};

/* For the rings of segment_trace.h. */
struct segment_trace_control {
    /* The order to trace a window. It comes as a segment_stop does. */
    uint64_t from_ticks;
    uint64_t until_ticks;
    uint64_t is_over; /* no more events are wanted */
    uint64_t spent_bytes;
    uint64_t drained[SEGMENT_THREADS]; /* how many events of each ring the agent is done with */
};

enum segment_trace_fault { SEGMENT_TRACE_NO_RING = 1, SEGMENT_TRACE_TOO_MANY_THREADS = 2 };

/* The agent's account of a rank's stops, and of the stretches that it has taken them from. */
struct segment_suspension_ledger {
    uint32_t suspension_count;
    uint32_t row_count;
    struct segment_suspension suspensions[SEGMENT_SUSPENSIONS]; /* the oldest first */
    uint64_t window_ticks;
    uint64_t region_ticks[SEGMENT_REGIONS];
    struct segment_suspended_row rows[SEGMENT_SUSPENDED_ROWS];
    uint64_t thread_ticks[SEGMENT_THREADS];
    uint64_t stretches_seen; /* of the marks */
    uint64_t calls_seen[SEGMENT_THREADS];
};

/* The agent writes only this and the queue of segment_stacks.h. */
struct segment_control {
    /* Renewed at least every SEGMENT_RENEW_S. Once it is stale, the hook offers again. */
    _Alignas(64) uint64_t attached_ticks;
    struct segment_stop stop;
    /* For the next agent. */
    struct caps caps;
    uint64_t spent_bytes;   /* of the rank's share of the byte cap */
    uint64_t sampled_ticks; /* renewed likewise, by an agent that has the rank's samplers */
    struct segment_trace_control trace;
    struct segment_suspension_ledger ledger; /* for the next agent */
};
enum { SEGMENT_RENEW_S = 5 };

/* A file of code that has called MPI, or is in a call path. */
struct segment_module {
    char path[SEGMENT_TEXT_BYTES];
    uint8_t build_id[SEGMENT_BUILD_ID_BYTES];
    uint32_t build_id_bytes;
};

struct segment_communicator {
    uint64_t id;
    uint32_t size;
    char name[SEGMENT_NAME_BYTES]; /* may change */
};

/* What sites and parties refer to. They count its rows from 1, and 0 is none. */
struct segment_labels {
    struct segment_labels_used {
        uint32_t modules;
        uint32_t communicators;
    } used;
    uint8_t lacks_site[SEGMENT_MODULES]; /* so far the module is only in paths */
    struct segment_module modules[SEGMENT_MODULES];
    struct segment_communicator communicators[SEGMENT_COMMUNICATORS];
};

/* A place in the code, and the function that it calls. */
union segment_site {
    uint64_t word;
    struct {
        uint32_t offset; /* the return address, less the module's load bias */
        uint16_t module;
        uint16_t function;
    };
};

/* As Awaited in wire.proto. */
enum segment_awaited {
    SEGMENT_AWAITS_UNKNOWN,
    SEGMENT_AWAITS_SOURCE,
    SEGMENT_AWAITS_DESTINATION,
    SEGMENT_AWAITS_ANY_SOURCE,
    SEGMENT_AWAITS_SEVERAL,
};

/* A call's communicator and peer, and what it waits for. */
union segment_party {
    uint64_t word;
    struct {
        uint16_t communicator;
        uint16_t awaited; /* enum segment_awaited */
        uint32_t peer;    /* a world rank, or SEGMENT_PEER_OTHER */
    };
};

static inline __attribute__((always_inline)) uint32_t segment_size_of(uint64_t bytes)
{
    return (uint32_t)(1 + (63 ^ __builtin_clzll(2 * bytes + 1)));
}

/* What tells the call rows of one function apart. All zeros, but for the function, is no key. */
struct segment_call_key {
    union segment_site site;
    uint16_t communicator;
    uint8_t size; /* 1 + its size class in wire.proto, or 0 */
    /* The row has messages whose size was known only after the call. Their bytes are only here, but
     * their calls and time are also in a row with no size, and count there. */
    uint8_t late;
};

/* Several rows may have one key: a reader adds them up. */
struct segment_call_row {
    uint32_t function; /* an id of proto/function.h */
    uint32_t regions;  /* the row also counts for each of these */
    uint64_t calls;    /* that returned inside the window; only those have their bytes here */
    uint64_t ticks;
    uint64_t sent_bytes;
    uint64_t received_bytes;
};

/* What this rank sent to one peer, collectives apart. */
struct segment_peer_row {
    uint32_t peer; /* a world rank, or SEGMENT_PEER_OTHER */
    uint32_t regions;
    uint64_t messages;
    uint64_t bytes;
};

/* The sums of a block's call rows, without MPI_Init, MPI_Finalize and file bytes. The latest polls
 * may be lacking, if they were not timed. */
struct segment_totals {
    uint64_t calls;
    uint64_t ticks;
    uint64_t sent_bytes;
    uint64_t received_bytes;
};

/* The call in progress is not yet in its row. The hook writes the site before the start, and
 * clears the start before it adds to the row. So a reader that finds one start both before and
 * after it copies the rows adds the time since then, within the window, and never counts it twice.
 */
struct segment_activity {
    _Alignas(64) uint64_t call_start_ticks; /* 0 outside MPI */
    union segment_site call_site;
    union segment_party call_party;
    struct segment_totals totals;
    uint64_t request_cycles; /* the hook's own reckoning of what it spends on requests */
    /* A thread that spins at call_site is in that call, though mostly between two calls. Its rows
     * hold that time already. */
    uint64_t spin_start_ticks; /* 0 unless it was spinning when last seen */
    uint64_t spin_seen_ticks;
    uint64_t spin_sleep_ticks; /* between its last polls */
    uint32_t lacks_keys;       /* a call found no room for its site, size or communicator */
    uint32_t call_rows_used;
    uint32_t peer_rows_used;
    uint32_t regions_lacking_calls; /* for want of rows; those counts are in the plain ones */
    uint32_t regions_lacking_peers;
    /* Of a call that was in progress when the marks changed, written by the thread that changed
     * them: its time inside the window until then, and the regions that were open for all of it. */
    uint32_t carried_regions;
    uint64_t carried_start_ticks;
    uint64_t carried_ticks;
    struct segment_stretches long_calls; /* each is listed before its time is added to its row */
};

/* Block 0 is the thread that initialised MPI. A later thread may carry on in a dead one's block. */
struct segment_thread {
    struct segment_activity activity;
    struct segment_call_row calls[SEGMENT_CALL_ROWS];
    struct segment_call_key keys[SEGMENT_CALL_ROWS]; /* one for each of those */
    struct segment_peer_row peers[SEGMENT_PEER_ROWS];
};

struct segment_live {
    /* status[generation % 2] is whole. The hook fills the other slot, then raises this. */
    _Alignas(64) uint64_t generation;
    uint32_t threads_used;
    struct segment_openmp_outline openmp;
    uint32_t trace_faults; /* enum segment_trace_fault */
    struct segment_status status[2];
    uint64_t abort_ticks;
    union segment_site abort_site; /* 0 unless some thread is in MPI_Abort, counted or not */
};

struct segment {
    uint64_t magic; /* these two stay here in every version */
    uint32_t version;
    struct segment_identity identity;
    struct segment_control control;
    _Alignas(64) struct segment_counters counters;
    /* One read, from marks.pause to the first thread's activity, takes all that a tick needs. */
    struct segment_marks marks;
    struct segment_live live;
    struct segment_thread threads[SEGMENT_THREADS];
    struct segment_labels labels;
    struct segment_openmp openmp;
    struct segment_instants instants;
    struct segment_paths paths;
    struct segment_sampling sampling;
    struct segment_stacks stacks;
};
