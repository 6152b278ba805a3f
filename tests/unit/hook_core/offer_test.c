#include "client/hook/segment/offer.h"

#include "client/hook/base/timebase.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SECOND = 1000 }; /* a tick is a millisecond */

static struct memory_file file;
static struct offer_sender sender;
static char name[64];
static int listener;

static void start_listening(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(name, sizeof name, "@mpiwatch-offer-test-%d", getpid());
    memcpy(address.sun_path + 1, name + 1, length - 1);
    listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    cr_assert_eq(bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t) + length), 0);
    cr_assert_eq(listen(listener, 8), 0);
    cr_assert_eq(memory_file_create(&file), 0);
    timebase.ticks_per_ms = 1;
    sender = (struct offer_sender){.socket = name, .file = &file};
}

/* The seconds, from `first` to `last`, at which an offer arrives. */
static const char *offer_times(int first, int last)
{
    static char times[256];
    size_t used = 0;
    for (int second = first; second <= last && used < sizeof times; second++) {
        offer_repeat(&sender, (uint64_t)second * SECOND);
        int connection = accept(listener, NULL, NULL);
        if (connection >= 0 && close(connection) == 0)
            used += snprintf(times + used, sizeof times - used, " %d", second);
    }
    return used ? times + 1 : "";
}

Test(offer, backs_off_until_renewed_and_starts_over_when_stale, .init = start_listening)
{
    cr_assert_str_eq(offer_times(1, 100), "1 2 4 8 16 32 64 96");
    file.segment->control.attached_ticks = UINT64_C(200) * SECOND;
    cr_assert_str_eq(offer_times(199, 220), "210 211 213 217");
}
