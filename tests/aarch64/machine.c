/* Prints what the emulated machine is like, so that no test passes for want of a feature. */
#include "proto/ticks.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* One signature in 128 is all zeros, so this looks at several depths of the stack. */
// NOLINTNEXTLINE(misc-no-recursion)
static __attribute__((noinline)) int count_signed(int depth)
{
    void *const *frame = __builtin_frame_address(0);
    return depth ? count_signed(depth - 1) + (frame[1] != __builtin_return_address(0)) : 0;
}

int main(void)
{
    uint64_t stated_hz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(stated_hz));
    const struct ticks_mark first = ticks_read_mark();
    usleep(200000);
    const struct clock_pair passed = ticks_between(first, ticks_read_mark());
    printf("known rank=0 signed=%d page_bytes=%d stated_hz=%" PRIu64 " measured_hz=%" PRIu64 "\n",
           count_signed(8), getpagesize(), stated_hz, passed.ticks * NS_PER_S / (passed.ns + 1));
    return 0;
}
