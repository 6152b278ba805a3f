#include "agentd/ports/shaper.h"

#include "common/saturating.h"

#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { REPLY_BYTES = 4096 };

/* NULL unless there is one of the type, with at least so many bytes. */
static const struct rtattr *attribute_in(const void *first, size_t bytes, uint16_t type,
                                         size_t least_bytes)
{
    int64_t left = (int64_t)bytes;
    for (const struct rtattr *at = first; RTA_OK(at, left); at = RTA_NEXT(at, left))
        if ((at->rta_type & NLA_TYPE_MASK) == type && RTA_PAYLOAD(at) >= least_bytes)
            return at;
    return NULL;
}

static uint64_t bytes_per_s_in(const struct nlmsghdr *reply)
{
    const struct rtattr *first = TCA_RTA(NLMSG_DATA(reply));
    const struct rtattr *kind = attribute_in(first, TCA_PAYLOAD(reply), TCA_KIND, sizeof "tbf");
    const struct rtattr *options = attribute_in(first, TCA_PAYLOAD(reply), TCA_OPTIONS, 0);
    if (!kind || memcmp(RTA_DATA(kind), "tbf", sizeof "tbf") != 0 || !options)
        return 0;
    uint64_t rate = 0;
    const struct rtattr *wide =
        attribute_in(RTA_DATA(options), RTA_PAYLOAD(options), TCA_TBF_RATE64, sizeof rate);
    const struct rtattr *narrow = attribute_in(RTA_DATA(options), RTA_PAYLOAD(options),
                                               TCA_TBF_PARMS, sizeof(struct tc_tbf_qopt));
    if (wide)
        memcpy(&rate, RTA_DATA(wide), sizeof rate);
    else if (narrow)
        rate = ((const struct tc_tbf_qopt *)RTA_DATA(narrow))->rate.rate;
    return rate;
}

/* The kernel answers within the send, and only if asked for an echo. */
uint64_t shaper_bits_per_s(uint32_t ifindex)
{
    const struct {
        struct nlmsghdr header;
        struct tcmsg queue;
    } request = {{sizeof request, RTM_GETQDISC, .nlmsg_flags = NLM_F_REQUEST | NLM_F_ECHO},
                 {.tcm_ifindex = (int)ifindex, .tcm_parent = TC_H_ROOT}};
    union {
        struct nlmsghdr header;
        uint8_t bytes[REPLY_BYTES];
    } reply;
    const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
    if (fd < 0)
        return 0;
    const ssize_t size =
        send(fd, &request, sizeof request, 0) < 0 ? -1 : recv(fd, &reply, sizeof reply, 0);
    close(fd);
    const bool is_queue = size > 0 && NLMSG_OK(&reply.header, (size_t)size) &&
                          reply.header.nlmsg_type == RTM_NEWQDISC &&
                          reply.header.nlmsg_len >= NLMSG_SPACE(sizeof(struct tcmsg));
    return is_queue ? saturating_scaled(bytes_per_s_in(&reply.header), 8) : 0;
}
