/* requests.c - MPI may hand a completed request's handle to another thread before the wait that
 * completed it has returned to us. So when threads run at once, a wait claims its entries before
 * the call, and afterwards removes an entry only if its serial number is still the same. */
#include "client/hook/thread/requests.h"

#include "client/hook/base/heap.h"
#include "client/hook/thread/request_peers.h"
#include "client/hook/waits/posts.h"

enum { REQUESTS_LIMIT = 256 * 1024, NESTED_SERIALS = 16 * 1024 };

_Static_assert(sizeof(struct tracked_request) <= HANDLE_MAP_VALUE_BYTES, "a request fits a slot");

struct pending pending = {.map = {.limit = REQUESTS_LIMIT}};

/* The requests that nested calls have completed lately. An outer call, in progress or suspended,
 * may hold a claim to one: a tool or a library of user-level threads turns a wait into tests. */
static uint32_t nested_serials[NESTED_SERIALS];

static COLD void miss(void)
{
    __atomic_add_fetch(&pending.missed, 1, __ATOMIC_RELAXED);
}

uint64_t requests_missed(void)
{
    return LOAD_RELAXED(pending.missed);
}

void requests_keep(mpi_word handle, struct tracked_request request)
{
    requests_lock();
    request.serial = requests_next_serial();
    struct tracked_request *entry = handle_map_put(&pending.map, handle);
    if (entry)
        *entry = request;
    else
        miss();
    requests_unlock();
}

void requests_remove(mpi_word request)
{
    requests_lock();
    struct tracked_request *entry = handle_map_find(&pending.map, request);
    if (entry)
        handle_map_remove(&pending.map, entry);
    requests_unlock();
}

void requests_free(mpi_word request)
{
    requests_lock();
    struct tracked_request *entry = handle_map_find(&pending.map, request);
    if (entry && entry->arriving && !entry->cancelled)
        miss();
    if (entry)
        handle_map_remove(&pending.map, entry);
    requests_unlock();
}

void requests_cancel(mpi_word request)
{
    requests_lock();
    struct tracked_request *entry = handle_map_find(&pending.map, request);
    if (entry)
        entry->cancelled = true;
    requests_unlock();
}

void requests_follow(struct recorder *recorder, const void *requests, int count)
{
    for (size_t i = 0; i < (size_t)count; i++) {
        mpi_word handle = library_handle_at(requests, i);
        if (handle == recorder->handles[i])
            continue;
        requests_lock();
        struct tracked_request *entry = handle_map_find(&pending.map, recorder->handles[i]);
        struct tracked_request request = entry ? *entry : (struct tracked_request){0};
        if (library.concurrent)
            request = recorder->claims[i];
        if (entry && entry->serial == request.serial)
            handle_map_remove(&pending.map, entry);
        requests_unlock();
        if (requests_is_persistent(&request)) {
            requests_keep(handle, request);
            posts_rename(recorder, recorder->handles[i], handle);
            request_peers_note(handle, (union segment_party){.communicator = request.communicator,
                                                             .awaited = SEGMENT_AWAITS_DESTINATION,
                                                             .peer = request.peer});
        }
    }
}

/* The call that posted or started it has been counted, with no size. */
HOT void count_message(struct recorder *recorder, union segment_site site, uint16_t communicator,
                       struct segment_totals amounts)
{
    const uint64_t larger = max_u64(amounts.sent_bytes, amounts.received_bytes);
    const struct segment_call_key key = {site, communicator, (uint8_t)segment_size_of(larger),
                                         true};
    rows_count_late(&recorder->rows, key, amounts);
}

uint64_t requests_start(struct recorder *recorder, union segment_site site, const void *requests,
                        int count, uint64_t start_ticks, uint64_t end_ticks)
{
    const uint64_t ticks = end_ticks - start_ticks;
    uint64_t bytes = 0;
    const uint64_t share = count > 1 ? ticks / (uint64_t)count : ticks;
    requests_lock();
    for (int i = 0; i < count; i++) {
        const mpi_word handle = library_handle_at(requests, (size_t)i);
        struct tracked_request *entry = handle_map_find(&pending.map, handle);
        if (!entry || !requests_is_persistent(entry))
            continue;
        posts_start(recorder, handle, entry, start_ticks);
        if (entry->kind == REQUEST_PERSISTENT_RECEIVE) {
            entry->site = site;
            entry->ticks = share;
            entry->arriving = true;
            entry->cancelled = false;
            continue;
        }
        entry->active = true;
        const bool send = entry->kind == REQUEST_PERSISTENT_SEND;
        if (send)
            rows_add_message(rows_peer_row(&recorder->rows, entry->peer), entry->bytes);
        count_message(
            recorder, site, entry->communicator,
            (struct segment_totals){1, share, entry->bytes, send ? 0 : entry->received_bytes});
        bytes += entry->bytes;
    }
    requests_unlock();
    return bytes;
}

__attribute__((noinline)) void requests_claim_all(struct recorder *recorder, size_t count)
{
    if (requests_are_none()) {
        memset(recorder->claims, 0, count * sizeof *recorder->claims);
        return;
    }
    const mpi_word null = library.request_null;
    spin_lock_take(&pending.lock);
    const struct handle_map map = pending.map;
    for (size_t i = 0; i < count; i++) {
        const mpi_word handle = recorder->handles[i];
        const struct tracked_request *entry = handle == null ? NULL : handle_map_find(&map, handle);
        if (entry)
            recorder->claims[i] = *entry;
        else
            memset(&recorder->claims[i], 0, sizeof *recorder->claims);
    }
    spin_lock_release(&pending.lock);
}

/* The call may complete any of them unseen. */
static COLD void give_up(const void *requests, size_t count)
{
    requests_lock();
    for (size_t i = 0; i < count; i++) {
        struct tracked_request *entry =
            handle_map_find(&pending.map, library_handle_at(requests, i));
        if (!entry || !entry->arriving)
            continue;
        miss();
        entry->arriving = false;
        if (!requests_is_persistent(entry))
            handle_map_remove(&pending.map, entry);
    }
    requests_unlock();
}

static COLD bool enlarge_statuses(struct recorder *recorder, size_t count)
{
    struct statuses *larger = count <= RECORDER_REQUESTS ? statuses_take(count) : NULL;
    if (!larger)
        return false;
    statuses_give_back(recorder->statuses);
    recorder->statuses = larger;
    return true;
}

/* A loop of MPI_Waitany copies thousands each time, so the integers go in blocks that vectorise. */
static void copy_handles(mpi_word *restrict copies, const void *restrict requests, size_t count)
{
    enum { BLOCK = 16 };
    if (library.abi.handle_bytes == sizeof *copies) {
        memcpy(copies, requests, count * sizeof *copies);
        return;
    }
    const uint32_t *integers = requests;
    for (; count >= BLOCK; count -= BLOCK, copies += BLOCK, integers += BLOCK)
        for (size_t i = 0; i < BLOCK; i++)
            copies[i] = integers[i];
    for (size_t i = 0; i < count; i++)
        copies[i] = integers[i];
}

bool requests_watch_many(struct recorder *recorder, const void *requests, int count)
{
    if (!requests || count <= 0)
        return false;
    if (UNLIKELY((size_t)count > recorder->statuses->room) &&
        !enlarge_statuses(recorder, (size_t)count)) {
        give_up(requests, (size_t)count);
        return false;
    }
    const uint64_t began_ticks = count > REQUEST_PEERS_MOST ? timebase_now() : 0;
    copy_handles(recorder->handles, requests, (size_t)count);
    if (UNLIKELY(library.concurrent))
        requests_claim_all(recorder, (size_t)count);
    if (began_ticks && !recorder->outside)
        SEGMENT_ADD(recorder->costs.measured_ticks,
                    saturating_between(began_ticks, timebase_now()));
    return true;
}

/* A request that is not tracked, such as a persistent barrier, may have been active. */
static bool was_any_active(const mpi_word *handles, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct tracked_request *entry = handle_map_find(&pending.map, handles[i]);
        if (entry ? entry->arriving || entry->active : handles[i] != library.request_null)
            return true;
    }
    return false;
}

bool requests_were_idle(const struct recorder *recorder, const void *requests, int count)
{
    /* Only a persistent request keeps its handle as it completes. */
    bool all_null = true;
    for (size_t i = 0; i < (size_t)count; i++) {
        if (recorder->handles[i] != library_handle_at(requests, i))
            return false;
        all_null &= recorder->handles[i] == library.request_null;
    }
    if (all_null)
        return true;
    requests_lock();
    const bool active = was_any_active(recorder->handles, (size_t)count);
    requests_unlock();
    return !active;
}

/* Returns what the request stood for. */
HOT struct tracked_request close_request(mpi_word handle, const struct tracked_request *claimed,
                                         bool freed)
{
    struct tracked_request *entry = handle_map_find(&pending.map, handle);
    if (!entry && !library.concurrent)
        return (struct tracked_request){0};
    struct tracked_request claim = library.concurrent ? *claimed : *entry;
    /* The handle that MPI shares among finished requests may be in one wait several times. */
    claim.doubtful = !entry || entry->serial != claim.serial;
    if (claim.doubtful) {
        claim.arriving &= nested_serials[claim.serial % NESTED_SERIALS] != claim.serial;
    } else {
        claim.arriving = entry->arriving;
        entry->arriving = entry->active = false;
        if (freed || !requests_is_persistent(entry))
            handle_map_remove(&pending.map, entry);
    }
    return claim;
}

HOT void count_arrival(struct recorder *recorder, struct tracked_request request,
                       const void *status)
{
    if (!request.arriving)
        return;
    const bool read = UNLIKELY(request.kind == REQUEST_READ);
    const uint64_t bytes =
        read ? library_file_bytes(status, request.bytes) : abi_received_bytes(&library.abi, status);
    if (bytes || !request.doubtful)
        count_message(recorder, request.site, request.communicator,
                      (struct segment_totals){1, read ? 0 : request.ticks, 0, bytes});
}

void requests_complete_alone(struct recorder *recorder, struct tracked_request *entry,
                             const void *status)
{
    count_arrival(recorder, *entry, status);
    entry->arriving = entry->active = false;
    if (!requests_is_persistent(entry))
        handle_map_remove(&pending.map, entry);
}

static __attribute__((noinline)) void complete_with_care(struct recorder *recorder,
                                                         const int *indices, const void *statuses,
                                                         int completed, bool failed)
{
    const struct abi *abi = &library.abi;
    bool is_locked = false;
    for (int i = 0; i < completed; i++) {
        const void *status = (const char *)statuses + (size_t)i * abi->status.size;
        size_t index = (size_t)(indices ? indices[i] : i);
        if (UNLIKELY(index >= RECORDER_REQUESTS ||
                     (failed && abi_status_field(status, abi->status.error_at))))
            continue;
        if (library.concurrent && !recorder->claims[index].serial)
            continue;
        if (!is_locked)
            requests_lock();
        is_locked = true;
        count_arrival(recorder,
                      close_request(recorder->handles[index], &recorder->claims[index], false),
                      status);
    }
    if (is_locked)
        requests_unlock();
}

void requests_complete(struct recorder *recorder, const int *indices, const void *statuses,
                       int completed, bool failed)
{
    if (UNLIKELY(library.concurrent || failed)) {
        complete_with_care(recorder, indices, statuses, completed, failed);
        return;
    }
    for (size_t i = 0; i < (size_t)completed && pending.map.used; i++) {
        const size_t index = indices ? (size_t)indices[i] : i;
        if (index < RECORDER_REQUESTS)
            requests_complete_at(recorder, index, statuses, i);
    }
}

void requests_complete_one(struct recorder *recorder, mpi_word request, const void *status)
{
    requests_lock();
    struct tracked_request *entry = handle_map_find(&pending.map, request);
    if (entry) {
        count_arrival(recorder, *entry, status);
        handle_map_remove(&pending.map, entry);
    }
    requests_unlock();
}

void requests_drop_freed(struct recorder *recorder, const void *requests, int count)
{
    requests_lock();
    for (size_t i = 0; i < (size_t)count; i++) {
        if (library_handle_at(requests, i) != recorder->handles[i])
            close_request(recorder->handles[i], &recorder->claims[i], true);
    }
    requests_unlock();
}

static bool keeps_any(const void *requests, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (handle_map_find(&pending.map, library_handle_at(requests, i)))
            return true;
    }
    return false;
}

/* A tool or a binding passes the outer call on to PMPI_x, which the outer wrapper accounts for. */
static bool repeats_outer_call(const struct recorder *recorder, enum function_id function,
                               const void *requests)
{
    return recorder->site && recorder->site->place.function == function &&
           recorder->handles[0] == library_handle_at(requests, 0);
}

static size_t nested_bytes(size_t count)
{
    return sizeof(struct nested_watch) +
           count * (sizeof(struct watched_request) + ABI_STATUS_WORDS * sizeof(mpi_word));
}

struct nested_watch *requests_watch_nested(const struct recorder *recorder,
                                           enum function_id function, const void *requests,
                                           int count)
{
    if (!requests || count <= 0 || repeats_outer_call(recorder, function, requests))
        return NULL;
    requests_lock();
    const bool any = keeps_any(requests, (size_t)count);
    struct nested_watch *watch = any ? heap_alloc(nested_bytes((size_t)count)) : NULL;
    for (size_t i = 0; watch && i < (size_t)count; i++) {
        watch->requests[i].handle = library_handle_at(requests, i);
        const struct tracked_request *entry =
            handle_map_find(&pending.map, watch->requests[i].handle);
        watch->requests[i].claim = entry ? *entry : (struct tracked_request){0};
    }
    requests_unlock();
    if (watch) {
        watch->count = (size_t)count;
        watch->statuses = &watch->requests[count];
    } else if (any) {
        give_up(requests, (size_t)count);
    }
    return watch;
}

void requests_complete_nested(struct recorder *recorder, struct nested_watch *watch,
                              const int *indices, const void *statuses, int completed)
{
    requests_lock();
    for (int i = 0; recorder && i < completed; i++) {
        const size_t index = (size_t)(indices ? indices[i] : i);
        if (index >= watch->count)
            continue;
        const struct watched_request *watched = &watch->requests[index];
        count_arrival(recorder, close_request(watched->handle, &watched->claim, false),
                      (const char *)statuses + (size_t)i * library.abi.status.size);
        nested_serials[watched->claim.serial % NESTED_SERIALS] = watched->claim.serial;
    }
    requests_unlock();
    heap_free(watch, nested_bytes(watch->count));
}

void requests_peek(struct recorder *recorder, mpi_word request, const void *status)
{
    requests_lock();
    struct tracked_request *entry = handle_map_find(&pending.map, request);
    if (entry) {
        count_arrival(recorder, *entry, status);
        entry->active |= entry->arriving;
        entry->arriving = false;
    }
    requests_unlock();
}
