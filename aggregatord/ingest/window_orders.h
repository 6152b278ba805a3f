/* window_orders.h - orders for windows of trace, on their way from the API's threads to the links.
 * Safe across threads. */
#pragma once

#include "common/error.h"

#include <event2/event.h>
#include <stdint.h>

/* For the parts of one run. */
struct window_order {
    uint64_t duration_ns;
    struct ordered_part {
        char *node;
        uint64_t id;
    } * parts; /* by node, once it has been posted */
    size_t count;
};

int window_order_add(struct window_order *order, const char *node, uint64_t part,
                     struct error *err);
void window_order_clear(struct window_order *order);

/* The order's parts on that node. */
const struct ordered_part *window_order_find(const struct window_order *order, const char *node,
                                             size_t *count);

struct window_orders;

/* `send` is called on the loop's thread. */
struct window_orders *window_orders_create(struct event_base *base,
                                           void (*send)(void *context,
                                                        const struct window_order *order),
                                           void *context, struct error *err);
void window_orders_destroy(struct window_orders *orders);

/* Takes the order's parts, unless it fails because too many orders are waiting. */
int window_orders_post(struct window_orders *orders, struct window_order *order, struct error *err);
