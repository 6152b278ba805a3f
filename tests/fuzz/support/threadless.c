/* threadless.c - stand-ins that do at once what the agent does on other threads or under an alarm.
 * The real ones would make an input's effect a matter of timing, and take libFuzzer's signal. */
#include "agentd/attach/fd_closer.h"
#include "common/blocking_call.h"
#include "tests/fuzz/support/input.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct blocking_call *blocking_call_create(void (*work)(void *data), const void *data, size_t size)
{
    void *copy = malloc(size);
    REQUIRE(copy, "out of memory");
    work(memcpy(copy, data, size));
    return copy;
}

void blocking_call_destroy(struct blocking_call *blocking_call)
{
    free(blocking_call);
}

const void *blocking_call_await(struct blocking_call *blocking_call, uint64_t patience_ns)
{
    (void)patience_ns;
    return blocking_call;
}

struct disposal *disposal_create(struct error *err)
{
    (void)err;
    return malloc(1);
}

void disposal_destroy(struct disposal *disposal)
{
    free(disposal);
}

void disposal_close(struct disposal *disposal, uid_t uid, int fd)
{
    (void)disposal;
    (void)uid;
    REQUIRE(close(fd) == 0, "descriptor %d is closed twice", fd);
}

bool disposal_is_clogged(struct disposal *disposal, uid_t uid)
{
    (void)disposal;
    (void)uid;
    return false;
}

void disposal_begin_haste(void)
{
}

void disposal_end_haste(void)
{
}
