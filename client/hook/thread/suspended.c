/* suspended.c - a call is known by its frame. One that is never resumed stays here until another
 * is suspended in the same place. */
#include "client/hook/thread/suspended.h"

#include "client/hook/base/heap.h"
#include "client/hook/thread/requests.h"

enum { SUSPENDED_LIMIT = 16 * 1024 };

struct suspended_call {
    const void *return_address;
    uintptr_t site_key;
    union segment_party party;
    uint64_t start_ticks;
    const struct recorder *recorder;
    uint64_t mpi_ticks; /* that recorder's total */
    struct repeated_test repeat;
    struct statuses *statuses; /* MPI may yet write to them */
    size_t watched;
    struct watched_request requests[];
};

struct suspensions suspensions;

static struct {
    pthread_mutex_t lock;
    struct handle_map calls;
} suspended = {.lock = PTHREAD_MUTEX_INITIALIZER, .calls.limit = SUSPENDED_LIMIT};

static size_t bytes_for(size_t watched)
{
    return sizeof(struct suspended_call) + watched * sizeof(struct watched_request);
}

static struct suspended_call *take_out(const struct stack_frame *frame)
{
    pthread_mutex_lock(&suspended.lock);
    struct suspended_call **entry = handle_map_find(&suspended.calls, (uintptr_t)frame);
    struct suspended_call *call = entry ? *entry : NULL;
    if (entry)
        handle_map_remove(&suspended.calls, entry);
    pthread_mutex_unlock(&suspended.lock);
    return call;
}

static bool put(const struct stack_frame *frame, struct suspended_call *call)
{
    pthread_mutex_lock(&suspended.lock);
    struct suspended_call **entry = handle_map_put(&suspended.calls, (uintptr_t)frame);
    if (entry)
        *entry = call;
    if ((uintptr_t)frame > suspensions.highest_frame)
        STORE_RELAXED(suspensions.highest_frame, (uintptr_t)frame);
    pthread_mutex_unlock(&suspended.lock);
    return entry;
}

static void describe(struct suspended_call *call, struct recorder *recorder)
{
    const struct segment_activity *activity = recorder->activity;
    const bool timed = activity->call_start_ticks;
    *call = (struct suspended_call){
        .return_address = recorder->return_address,
        .site_key = recorder->site->key,
        .party = timed ? activity->call_party : (union segment_party){0},
        .start_ticks = timed ? activity->call_start_ticks : recorder->polls.read_ticks,
        .recorder = recorder,
        .mpi_ticks = activity->totals.ticks,
        .repeat = recorder->repeat,
        .statuses = recorder->statuses,
        .watched = recorder->watched};
    if (!library.concurrent)
        requests_claim_all(recorder, recorder->watched);
    for (size_t i = 0; i < call->watched; i++)
        call->requests[i] = (struct watched_request){recorder->handles[i], recorder->claims[i]};
}

void suspended_add(struct recorder *recorder)
{
    struct suspended_call *dead = take_out(recorder->frame);
    if (dead) {
        statuses_give_back(dead->statuses);
        heap_free(dead, bytes_for(dead->watched));
    }
    const size_t bytes = bytes_for(recorder->watched);
    struct statuses *fresh = statuses_take(STATUSES_LEAST);
    struct suspended_call *call = fresh ? heap_alloc(bytes) : NULL;
    if (call)
        describe(call, recorder);
    if (call && put(recorder->frame, call)) {
        recorder->statuses = fresh;
    } else {
        heap_free(call, bytes);
        statuses_give_back(fresh);
    }
    recorder->watched = 0;
}

bool suspended_take(const struct stack_frame *frame, struct recorder *recorder,
                    struct resumption *resumption)
{
    struct suspended_call *call = take_out(frame);
    if (!call)
        return false;
    recorder_enter(recorder, sites_find_key(&recorder->sites, call->site_key), frame);
    recorder->repeat = call->repeat;
    statuses_give_back(recorder->statuses);
    recorder->statuses = call->statuses;
    recorder->watched = call->watched;
    for (size_t i = 0; i < call->watched; i++) {
        recorder->handles[i] = call->requests[i].handle;
        recorder->claims[i] = call->requests[i].claim;
    }
    *resumption = (struct resumption){.start_ticks = call->start_ticks,
                                      .counted_ticks =
                                          recorder == call->recorder
                                              ? recorder->activity->totals.ticks - call->mpi_ticks
                                              : TICKS_NEVER,
                                      .party = call->party};
    heap_free(call, bytes_for(call->watched));
    return true;
}

bool suspended_holds(const struct stack_frame *frame, const void *return_address)
{
    pthread_mutex_lock(&suspended.lock);
    struct suspended_call **entry = handle_map_find(&suspended.calls, (uintptr_t)frame);
    const bool holds = entry && (*entry)->return_address == return_address;
    pthread_mutex_unlock(&suspended.lock);
    return holds;
}
