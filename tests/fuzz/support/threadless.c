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

const void *blocking_call_await(struct blocking_call *call, uint64_t timeout_ns)
{
    (void)timeout_ns;
    return call;
}

struct fd_closer *fd_closer_create(struct error *err)
{
    (void)err;
    return malloc(1);
}

void fd_closer_destroy(struct fd_closer *fd_closer)
{
    free(fd_closer);
}

void fd_closer_close(struct fd_closer *fd_closer, uid_t uid, int fd)
{
    (void)fd_closer;
    (void)uid;
    REQUIRE(close(fd) == 0, "descriptor %d is closed twice", fd);
}

bool fd_closer_is_full(struct fd_closer *fd_closer, uid_t uid)
{
    (void)fd_closer;
    (void)uid;
    return false;
}

void fd_closer_begin_interrupts(void)
{
}

void fd_closer_end_interrupts(void)
{
}
