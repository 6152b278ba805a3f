/* offer.h - send the segment to the agent, whose answer we never wait for. These may change
 * errno. */
#pragma once

#include "client/hook/segment/memory_file.h"

struct offer_sender {
    const char *socket; /* a path, or @ and an abstract name; it fits a sockaddr_un */
    const struct memory_file *file;
    uint64_t offered_ticks;
    unsigned unanswered;
};

/* What the agent at this socket has published; all zero if nothing. */
struct caps_policy offer_read_policy(const char *socket);

void offer_send(struct offer_sender *sender, uint64_t now_ticks);

/* The kernel refuses to send descriptors, the program's too, while its user has more in flight
 * than the sender's RLIMIT_NOFILE. So the ranks share a third of that among their samplers.
 * Returns whether there is room for `count`. Then `*reservation` is a descriptor that holds the
 * room until it is closed everywhere, to be sent with them, or -1 if none can be made here. */
bool offer_reserve(size_t count, unsigned wait_ms, int *reservation);

/* Returns whether the samplers went too. */
bool offer_send_with(struct offer_sender *sender, uint64_t now_ticks, const int *samplers,
                     size_t count, int reservation);

/* Offers again, with exponential back-off, while no agent renews the segment. */
void offer_repeat(struct offer_sender *sender, uint64_t now_ticks);
