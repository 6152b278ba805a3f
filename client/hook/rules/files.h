/* files.h - the rules for MPI-IO. A read may end early at the end of the file, so its status tells.
 * Libraries fill in a file call's status only in part, so it is never believed beyond what was
 * asked for, nor when it says "cancelled". */
#pragma once

#include "client/hook/rules/point_to_point.h"

HOT uint64_t asked_bytes(const struct call *call)
{
    return datatypes_bytes(call->count, call->type, call->start_ticks);
}

HOT void rule_write(struct call *call)
{
    uint64_t asked = asked_bytes(call);
    call->sized = true;
    call->sent_bytes = call->has.status ? library_file_bytes(call->status, asked) : asked;
}

HOT void post_read(const struct call *call, mpi_word handle)
{
    struct tracked_request request = call_request(call, REQUEST_READ);
    request.bytes = asked_bytes(call);
    requests_keep(handle, request);
}

HOT void rule_read(struct call *call)
{
    call->sized = !call->has.new_request;
    if (call->has.new_request)
        post_read(call, note_request(call));
    else
        call->received_bytes = library_file_bytes(call->status, asked_bytes(call));
}

/* A file has at most one split collective under way, so its handle serves as the request. */
HOT void rule_begin_read(struct call *call)
{
    post_read(call, file_key(call->file));
}

HOT void rule_end_read(struct call *call)
{
    requests_complete_one(call->recorder, file_key(call->file), call->status);
}
