/* requests.h - the requests whose bytes are counted later: receives, reads, and persistent ones.
 * Other sends count when they are posted. So it does not matter that MPI gives one shared handle to
 * all the operations that it completes at once: a receive among those is empty. */
#pragma once

#include "client/hook/base/spin_lock.h"
#include "client/hook/mpi/library.h"
#include "client/hook/thread/recorder.h"

struct pending {
    struct handle_map map;
    uint32_t serial;
    uint64_t missed;
    struct spin_lock lock;
};

extern INTERNAL struct pending pending;

HOT void requests_lock(void)
{
    if (UNLIKELY(library.concurrent))
        spin_lock_take(&pending.lock);
}

HOT void requests_unlock(void)
{
    if (UNLIKELY(library.concurrent))
        spin_lock_release(&pending.lock);
}

/* Under the lock. 0 stands for a request that is not kept. */
HOT uint32_t requests_next_serial(void)
{
    return UNLIKELY(++pending.serial == 0) ? ++pending.serial : pending.serial;
}

/* It needs no lock for a handle that the caller has: its entry would be older than that. */
HOT bool requests_are_none(void)
{
    return LOAD_RELAXED(pending.map.used) == 0;
}

void requests_keep(mpi_word handle, struct tracked_request request);

HOT bool requests_is_persistent(const struct tracked_request *request)
{
    return request->kind >= REQUEST_PERSISTENT_RECEIVE;
}

/* Field by field: compilers build a whole one on the stack, and stall as they copy it. */
HOT void requests_describe_receive(struct tracked_request *request, union segment_site site,
                                   uint16_t communicator, uint16_t group, uint64_t ticks)
{
    request->group = group & REQUEST_GROUP_MASK;
    request->communicator = communicator & REQUEST_ROW_MASK;
    request->kind = REQUEST_RECEIVE;
    request->doubtful = false;
    request->arriving = true;
    request->active = false;
    request->cancelled = false;
    request->ticks = ticks;
    request->site.word = site.word;
}

HOT void requests_keep_receive(mpi_word handle, union segment_site site, uint16_t communicator,
                               uint16_t group, uint64_t ticks)
{
    requests_lock();
    if (UNLIKELY(pending.map.used >= pending.map.room)) {
        requests_unlock();
        struct tracked_request request = {0};
        requests_describe_receive(&request, site, communicator, group, ticks);
        requests_keep(handle, request);
        return;
    }
    struct tracked_request *entry = handle_map_put(&pending.map, handle);
    entry->serial = requests_next_serial();
    requests_describe_receive(entry, site, communicator, group, ticks);
    requests_unlock();
}

/* The copy is all zeros if the request is not kept. */
HOT void requests_look_up(mpi_word request, struct tracked_request *copy)
{
    requests_lock();
    const struct tracked_request *entry = handle_map_find(&pending.map, request);
    if (entry)
        *copy = *entry;
    else
        *copy = (struct tracked_request){0};
    requests_unlock();
}

void requests_remove(mpi_word request);

/* Before MPI_Request_free. A receive that nobody has cancelled or found complete is missed. */
void requests_free(mpi_word request);
void requests_cancel(mpi_word request);

/* The handle now stands for something else. */
HOT void requests_forget(mpi_word request)
{
    if (!requests_are_none() &&
        (UNLIKELY(library.concurrent) || UNLIKELY(handle_map_find(&pending.map, request))))
        requests_remove(request);
}

/* After a start that was watched. Open MPI replaces the handle of a send whose last message has
 * yet to leave. */
void requests_follow(struct recorder *recorder, const void *requests, int count);

/* Counts the messages of persistent sends and collectives, each with its share of the call's time.
 * Returns the bytes sent. */
uint64_t requests_start(struct recorder *recorder, union segment_site site, const void *requests,
                        int count, uint64_t start_ticks, uint64_t end_ticks);

/* Where threads call MPI at once: notes what the recorder's first handles stand for. */
void requests_claim_all(struct recorder *recorder, size_t count);

bool requests_watch_many(struct recorder *recorder, const void *requests, int count);

/* Before a call that may overwrite the handles. Returns false if it need not be followed. */
HOT bool requests_watch(struct recorder *recorder, const void *requests, int count)
{
    if (count != 1 || UNLIKELY(!requests || library.concurrent))
        return requests_watch_many(recorder, requests, count);
    recorder->handles[0] = library_handle_at(requests, 0);
    return true;
}

/* After a test that said yes to all of them, and before they are completed here: whether each had
 * been null or inactive. */
bool requests_were_idle(const struct recorder *recorder, const void *requests, int count);

/* After a wait or test. The request at indices[i], or at i without them, has completed with
 * statuses[i]. If the call `failed`, only those whose status has no error have. */
void requests_complete(struct recorder *recorder, const int *indices, const void *statuses,
                       int completed, bool failed);

/* These three are for when one thread at a time calls MPI. */
void requests_complete_alone(struct recorder *recorder, struct tracked_request *entry,
                             const void *status);

/* For a receive whose row exists. If it fails it has changed nothing. */
HOT bool requests_count_usual(struct thread_rows *rows, const struct tracked_request *request,
                              const void *status)
{
    if (UNLIKELY(!request->arriving) || UNLIKELY(request->kind == REQUEST_READ))
        return false;
    const uint64_t bytes = abi_received_bytes(&library.abi, status);
    const struct segment_call_key key = {.site.word = request->site.word,
                                         .communicator = request->communicator,
                                         .size = (uint8_t)segment_size_of(bytes),
                                         .late = true};
    struct segment_call_row **row =
        handle_map_find(&rows->keyed_calls, rows_key_hash(key, rows->regions));
    if (UNLIKELY(!row))
        return false;
    rows_add_to_row(*row, (struct segment_totals){1, request->ticks, 0, bytes});
    rows_add_counter(&rows->block->activity.totals.received_bytes, bytes);
    return true;
}

HOT void requests_complete_at(struct recorder *recorder, size_t index, const void *statuses,
                              size_t position)
{
    struct tracked_request *entry = handle_map_find(&pending.map, recorder->handles[index]);
    if (!entry)
        return;
    const void *status = (const char *)statuses + position * library.abi.status.size;
    if (UNLIKELY(!requests_count_usual(&recorder->rows, entry, status)))
        requests_complete_alone(recorder, entry, status);
    else if (UNLIKELY(requests_is_persistent(entry)))
        entry->arriving = false;
    else
        handle_map_remove(&pending.map, entry);
}

/* As requests_complete with no indices, inside the wrapper. */
HOT void requests_complete_all(struct recorder *recorder, const void *statuses, int completed)
{
    if (UNLIKELY(library.concurrent)) {
        requests_complete(recorder, NULL, statuses, completed, false);
        return;
    }
    for (size_t i = 0; i < (size_t)completed && pending.map.used; i++)
        requests_complete_at(recorder, i, statuses, i);
}

/* For a request that no other thread can be given meanwhile, and that was not watched. */
void requests_complete_one(struct recorder *recorder, mpi_word request, const void *status);

/* After a wait or test that failed: forgets the requests that it freed all the same. */
void requests_drop_freed(struct recorder *recorder, const void *requests, int count);

/* How many requests could not be followed, for want of room or of a status. */
uint64_t requests_missed(void);

struct watched_request {
    mpi_word handle;
    struct tracked_request claim;
};

/* A wait or test inside another call, as in a callback, may complete a receive that we keep. The
 * recorder's own room may be in use by the outer call. */
struct nested_watch {
    size_t count;
    void *statuses; /* room for `count` */
    struct watched_request requests[];
};

/* NULL if the call need not be followed. */
struct nested_watch *requests_watch_nested(const struct recorder *recorder,
                                           enum function_id function, const void *requests,
                                           int count);

/* As requests_complete, unless the recorder is NULL. Frees the watch. */
void requests_complete_nested(struct recorder *recorder, struct nested_watch *watch,
                              const int *indices, const void *statuses, int completed);

/* MPI_Request_get_status has found it complete. It counts now: the program may free it with no
 * wait, and newer MPICH gives the wait for a persistent receive an empty status. */
void requests_peek(struct recorder *recorder, mpi_word request, const void *status);
