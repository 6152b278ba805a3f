/* rank.h - one attached rank. Its totals only grow, and stay as they are once it has ended. */
#pragma once

#include "agentd/hotspots/sampler.h"
#include "agentd/rank/fd_store.h"
#include "agentd/rank/openmp.h"
#include "agentd/rank/process.h"
#include "agentd/rank/stop_witness.h"
#include "agentd/rank/suspension.h"
#include "agentd/segment/control_block.h"
#include "agentd/segment/identity.h"
#include "agentd/segment/segment_names.h"
#include "agentd/segment/snapshot.h"
#include "agentd/segment/timebase.h"

#include <wire.pb-c.h>

/* What the timeline follows. Instants are on CLOCK_MONOTONIC, here and below. */
struct rank_progress {
    uint64_t at_ns;
    uint64_t window_ns;
    uint64_t mpi_ns;
    uint64_t sent_bytes;
};

/* A rank's copy of one table of its segment (record/tables.h): a single block from malloc. */
struct table_copy {
    void *data;
    size_t bytes;
};

enum { RANK_TABLE_COPIES = 32 };

/* Why a rank's trace lacks events, beside the gaps that it shows. */
enum trace_loss {
    TRACE_LOSS_BUDGET = 1,
    TRACE_LOSS_RING = 2,
    TRACE_LOSS_THREADS = 4,
    TRACE_LOSS_BLOCKS = 8,
};

struct rank {
    struct identity identity;
    int segment_fd; /* -1 once it has ended, unless rank_keep_segment says otherwise */
    struct fd_store_name stored_as;
    struct user_quota *quota;
    uint64_t init_end_ns;
    uint64_t startup_ns;
    struct caps caps;     /* in force */
    uint64_t spent_bytes; /* of its share of the byte cap, under this agent and earlier ones */

    Wire__RankState state;
    uint64_t since_init_ns;
    struct call_totals totals;
    union segment_site in_site; /* of totals.in_call */
    union segment_party in_party;
    struct openmp_times openmp;
    Wire__Cap cap;
    uint64_t skipped_ns;
    uint64_t paused_ns;
    Wire__Pause pause;
    uint64_t suspended_ns;             /* left out of the window */
    uint64_t suspended_in_mpi_ns;      /* of that, in calls of the first thread */
    uint64_t suspended_in_counters_ns; /* and before the hook last read the kernel's counters */
    Wire__CpuUse cpu_use;
    uint64_t cpu_use_ns;
    struct suspension_watch suspension;
    uint64_t look_due_ns; /* when to see if it is still stopped; UINT64_MAX unless it is */
    uint64_t planned_ns;  /* when its part is due; the part sets it */
    uint64_t cpu_ns;
    uint64_t peak_rss_bytes;
    uint64_t overhead_ns; /* an estimate, which may also fall */
    uint64_t missed_requests;
    bool window_is_open;       /* also during a pause */
    uint64_t opened_ns;        /* may lie ahead */
    uint64_t covered_until_ns; /* the window's end, or the latest reading */
    uint64_t next_edge_ns;     /* UINT64_MAX if none is known */
    struct segment_names_copy names;
    struct call_tables calls; /* these three as of the last reading with tables */
    struct table_copy copies[RANK_TABLE_COPIES];
    bool is_bypassed;
    struct sampler *sampler; /* NULL until it has sent samplers */
    uint64_t rings_due_ns;   /* when to read them; UINT64_MAX without any */
    const struct node_timebase *timebase;
    uint64_t end_ticks;                 /* once it has ended */
    uint64_t cap_ticks;                 /* the window's end, as last read; TICKS_NEVER for none */
    struct segment_trace_control trace; /* under this agent and earlier ones */
    uint32_t trace_threads;             /* that are known to have a ring, or a place for one */
    uint32_t trace_losses;              /* enum trace_loss */

    /* The rest is for rank.c and stops.c alone. */
    bool keeps_segment;
    int staging_fd; /* for control_block_write */
    void (*read_tables)(struct rank *rank);
    struct segment_control *control;
    struct process *process;
    bool offered_again;
    uint64_t active_ns;    /* since_init_ns at the last reading that showed any use of MPI */
    uint64_t active_calls; /* at that reading */
    uint64_t table_bytes;
    uint64_t charged_bytes; /* to the quota: those, and the sampler's */
    uint64_t alive_ticks;
    uint64_t tables_ticks;    /* when they were last read */
    uint64_t longest_call_ns; /* of those that were seen and have ended */
    struct segment_stop stop;
    struct segment_cpu cpu;
    struct rank_progress last_point;
    uint64_t asked_window_ns;
    uint64_t asked_paused_ns;
    const struct stop_witness *witness;
    uint64_t witnessed;                    /* its mark at the last reading */
    uint64_t cpu_judged_ns;                /* since_init_ns when cpu_use was last judged */
    uint64_t cpu_judged_at_ns;             /* and its CPU time then */
    struct task_times times, judged_times; /* at the last look, and then */
    double queued_per_run;                 /* until then, from the judgement before */
};

struct rank_services {
    const struct node_timebase *timebase;
    const struct caps_policy *policy;
    int staging_fd; /* for control_block_write */
    struct user_quota *quota;
    const struct stop_witness *witness;     /* NULL unless the agent is part of the job */
    void (*read_tables)(struct rank *rank); /* renews its `copies` */
};

/* Takes the descriptor and the process, even if it fails. The rank has been read once. */
struct rank *rank_create(const struct identity *identity, int segment_fd, struct process *process,
                         const struct rank_services *services, struct error *err);
void rank_destroy(struct rank *rank);

static inline bool rank_is_live(const struct rank *rank)
{
    return rank->state == WIRE__RANK_STATE__RANK_RUNNING;
}

/* Each depth includes the one before. */
enum rank_depth {
    RANK_PROGRESS, /* for a timeline point: the CPU time may be up to a second old */
    RANK_TOTALS,
    RANK_TABLES,
};

/* These do nothing to a rank that has ended. */
void rank_read(struct rank *rank, enum rank_depth depth);
void rank_renew(const struct rank *rank);
void rank_note_offer(struct rank *rank);
void rank_probe(struct rank *rank);
void rank_take_samplers(struct rank *rank, const int *fds, size_t count);
void rank_store_fds(struct rank *rank, pid_t pid);

/* Ends the window once it has lasted `after_ns`, or as soon after that as the hook can obey. */
void rank_stop(struct rank *rank, enum segment_cap cap, uint64_t after_ns);

void rank_spend(struct rank *rank, uint64_t bytes);

/* Tells the hook, and the next agent, what `trace` holds. */
void rank_store_trace(const struct rank *rank);

/* Whether the segment stays open past the rank's end, as it does at first with --trace. */
void rank_keep_segment(struct rank *rank, bool keeps);

/* What the rank's clock reads at an instant. */
uint64_t rank_ticks_at(const struct rank *rank, uint64_t ns);

/* For how long the rank was stopped between two readings of its clock, as of the last rank_read. */
uint64_t rank_stopped_ticks(const struct rank *rank, uint64_t from_ticks, uint64_t until_ticks);
uint64_t rank_stopped_ns(const struct rank *rank, uint64_t from_ns,
                         uint64_t until_ns); /* instants */

/* A detail tells where a rank is once it has finished no call for this long. */
#define RANK_STILL_NS NS_PER_S

/* Whether the rank has been unusually long in a call that its last tables do not tell of. */
bool rank_has_new_stall(const struct rank *rank);

/* Whether the rank has died or been offered again since its last reading, may have been stopped,
 * or has rings that are due. */
bool rank_needs_reading(const struct rank *rank);

/* How the rank has spent its time since it was last asked. */
enum rank_activity { RANK_IDLE, RANK_PAUSED, RANK_COLLECTED };
enum rank_activity rank_take_activity(struct rank *rank);

/* Converts a reading of the rank's clock, by the same rule for all ranks, so that they compare
 * exactly. */
uint64_t rank_instant_ns(const struct rank *rank, uint64_t ticks);

/* Interpolates between the previous point and the latest reading, within the window. */
struct rank_progress rank_point_at(struct rank *rank, uint64_t at_ns);
