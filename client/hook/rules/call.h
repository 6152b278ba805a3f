/* call.h - one MPI call as its rule sees it: the arguments under the roles that its row in
 * proto/functions.def gives them. All of it is inlined into the wrapper, where `has` is constant
 * and the struct dissolves into registers. */
#pragma once

#include "client/hook/thread/peer_cache.h"

/* Handles are words as they came: pass them through library_handle.
 * An int64_t is a count, which only a large-count form gives in full. */
#define CALL_ROLES(X)                                                                    \
    X(mpi_word, other) /* of no concern to us */                                         \
    X(mpi_word, comm)                                                                    \
    X(mpi_word, window)                                                                  \
    X(mpi_word, file)                                                                    \
    X(mpi_word, operation)                                                               \
    X(int, destination)                                                                  \
    X(int, source)                                                                       \
    X(int, tag)         /* of its send if it has one, or else of the receive it posts */ \
    X(int, send_tag)    /* of a message that has no channel */                           \
    X(int, receive_tag) /* likewise, or of a receive whose status tells the true one */  \
    X(mpi_word, group)                                                                   \
    X(int, lock_type)                                                                    \
    X(int, root)                                                                         \
    X(int64_t, count) /* this and `type` describe both directions */                     \
    X(mpi_word, type)                                                                    \
    X(int, partitions)                                                                   \
    X(uint64_t, partition_length)                                                        \
    X(mpi_word, send_buffer)                                                             \
    X(int64_t, send_count)                                                               \
    X(const void *, send_counts)                                                         \
    X(mpi_word, send_type)                                                               \
    X(const void *, send_types)                                                          \
    X(mpi_word, receive_buffer)                                                          \
    X(int64_t, receive_count)                                                            \
    X(const void *, receive_counts)                                                      \
    X(mpi_word, receive_type)                                                            \
    X(const void *, receive_types)                                                       \
    X(void *, status) /* one or many; we supply them if the program ignores them */      \
    X(const void *, new_request)                                                         \
    X(const void *, requests) /* one, unless there is a request_count */                 \
    X(int, request_count)                                                                \
    X(const int *, indices)                                                              \
    X(const int *, completed)                                                            \
    X(const int *, flag)                                                                 \
    X(const void *, session)                                                             \
    X(mpi_word, peeked_request)                                                          \
    X(const void *, cancelled_request)                                                   \
    X(const void *, freed_request)                                                       \
    X(const void *, new_comm)                                                            \
    X(const void *, new_window)                                                          \
    X(const void *, new_file)                                                            \
    X(mpi_word, named_comm)                                                              \
    X(const void *, freed_comm)                                                          \
    X(const void *, freed_window)                                                        \
    X(const void *, freed_file)                                                          \
    X(const void *, freed_type)                                                          \
    X(const void *, changed_type)

#define CALL_ARGUMENT(type, role) type role;
#define CALL_PRESENCE(type, role) bool role;

struct call {
    CALL_ROLES(CALL_ARGUMENT)
    struct {
        CALL_ROLES(CALL_PRESENCE)
    } has;

    enum function_id function;
    bool large; /* its counts, and those in its arrays, are MPI_Count */
    struct recorder *recorder;
    struct site *site;
    struct cached_peer *peer; /* if it has a communicator */
    uint64_t party_word;      /* as a union, it would be kept in memory */
    uint64_t start_ticks;
    uint64_t end_ticks;
    mpi_word posted;    /* the handle at new_request */
    uint16_t own_group; /* of what it frees, or a communicator that only its members make */
    bool prepared;      /* by accounting_try_fast_path */
    bool due;           /* it ended when the recorder was due */
    bool traced;        /* known once its end has been read */
    bool sampled;       /* likewise: an instant fell in it, or in the polls that it may end */
    bool untimed;       /* a poll whose start was not read */
    bool watching;      /* its requests may include some that we keep */
    bool copied;        /* the recorder's `handles` are all that its end needs of them */

    /* What the rule finds. */
    uint64_t sent_bytes;
    uint64_t received_bytes;
    uint64_t awaited_bytes; /* the room of a receive that it posted, or the sends that it started */
    bool sized;             /* its bytes are known now, be they none */
    bool request_noted;
    bool poll;
    bool poll_failed;
};

#define CALL_ASSIGN(call, role, word)                                              \
    (call).role = _Generic((call).role, int64_t                                    \
                           : (call).large ? (int64_t)(word) : (int)(word), default \
                           : (__typeof__((call).role))(word));                     \
    (call).has.role = true;

HOT int call_request_count(const struct call *call)
{
    return call->has.request_count ? call->request_count : 1;
}

HOT union segment_party call_party(const struct call *call)
{
    return (union segment_party){.word = call->party_word};
}

/* An exchange is taken to wait for its source. */
HOT enum peer_role call_peer_role(const struct call *call)
{
    return call->has.destination && !call->has.source ? PEER_SEND : PEER_RECEIVE;
}

HOT int call_peer_rank(const struct call *call)
{
    if (call->has.source)
        return call->source;
    return call->has.destination ? call->destination : PEER_NONE;
}

HOT int call_send_tag(const struct call *call)
{
    return call->has.tag ? call->tag : call->send_tag;
}

/* These name a communicator that the new one's members are only a part of. */
HOT bool call_is_of_new_members(const struct call *call)
{
    return call->has.new_comm && (!call->has.comm || call->function == FUNCTION_Comm_create_group ||
                                  call->function == FUNCTION_Intercomm_create);
}

/* A file's handle is a pointer in every family, so its complement is no other handle. */
HOT mpi_word file_key(mpi_word file)
{
    return ~file;
}

/* The handle of the communicator, window or file that it frees, or 0. */
HOT mpi_word call_freed_group(const struct call *call)
{
    if (call->freed_file)
        return file_key(*(const mpi_word *)call->freed_file);
    const void *freed = call->has.freed_window ? call->freed_window : call->freed_comm;
    return freed ? library_handle_at(freed, 0) : 0;
}

/* The slot in groups.h of its communicator, window or file. */
HOT uint16_t call_group(const struct call *call)
{
    if (call->has.freed_window || call->freed_file || call_is_of_new_members(call))
        return call->own_group;
    if (call->has.window)
        return group_cache_window(&call->recorder->group_cache, library_handle(call->window));
    if (call->has.file)
        return group_cache_window(&call->recorder->group_cache, file_key(call->file));
    return call->has.comm ? call->peer->group : 0;
}

/* All members of its group make it, in one order with their other such calls. */
HOT bool call_is_collective(const struct call *call)
{
    return (call->has.comm && !call->has.source && !call->has.destination) || call->has.new_comm ||
           call->has.freed_window || call->function == FUNCTION_Win_fence ||
           function_has(call->function, TRAIT_JOINT);
}

/* Nothing goes to the null process, and its type need not be valid. */
HOT int64_t call_sent_count(const struct call *call)
{
    return call->destination < 0 ? 0 : call->count;
}

/* What a request that this call posts has to remember of it. */
HOT struct tracked_request call_request(const struct call *call, enum request_kind kind)
{
    return (struct tracked_request){.communicator =
                                        call_party(call).communicator & REQUEST_ROW_MASK,
                                    .group = call_group(call) & REQUEST_GROUP_MASK,
                                    .kind = kind,
                                    .arriving = kind == REQUEST_READ,
                                    .site = call->site->place};
}
