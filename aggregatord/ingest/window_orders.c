#include "aggregatord/ingest/window_orders.h"

#include "common/array.h"
#include "common/bisect.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WAITING = 64 };

struct window_orders {
    void (*send)(void *context, const struct window_order *order);
    void *context;
    struct event *posted;
    pthread_mutex_t lock;
    struct window_order waiting[MOST_WAITING];
    size_t count;
};

int window_order_add(struct window_order *order, const char *node, uint64_t part, struct error *err)
{
    char *copy = strdup(node);
    if (!copy || !ARRAY_RESERVE(order->parts, order->count, 1)) {
        free(copy);
        return error_set(err, "out of memory");
    }
    order->parts[order->count++] = (struct ordered_part){copy, part};
    return 0;
}

void window_order_clear(struct window_order *order)
{
    for (size_t i = 0; i < order->count; i++)
        free(order->parts[i].node);
    free(order->parts);
    *order = (struct window_order){0};
}

const struct ordered_part *window_order_find(const struct window_order *order, const char *node,
                                             size_t *count)
{
    const size_t first = BISECT(i, 0, order->count, strcmp(order->parts[i].node, node) < 0);
    *count = BISECT(i, first, order->count, strcmp(order->parts[i].node, node) == 0) - first;
    return &order->parts[first];
}

static void on_posted(evutil_socket_t fd, short events, void *context)
{
    (void)fd;
    (void)events;
    struct window_orders *orders = context;
    pthread_mutex_lock(&orders->lock);
    for (size_t i = 0; i < orders->count; i++) {
        orders->send(orders->context, &orders->waiting[i]);
        window_order_clear(&orders->waiting[i]);
    }
    orders->count = 0;
    pthread_mutex_unlock(&orders->lock);
}

struct window_orders *window_orders_create(struct event_base *base,
                                           void (*send)(void *context,
                                                        const struct window_order *order),
                                           void *context, struct error *err)
{
    struct window_orders *orders = malloc(sizeof *orders);
    struct event *posted = orders ? event_new(base, -1, 0, on_posted, orders) : NULL;
    if (!posted) {
        free(orders);
        error_describe(err, "out of memory");
        return NULL;
    }
    *orders = (struct window_orders){
        .send = send, .context = context, .posted = posted, .lock = PTHREAD_MUTEX_INITIALIZER};
    return orders;
}

void window_orders_destroy(struct window_orders *orders)
{
    if (!orders)
        return;
    for (size_t i = 0; i < orders->count; i++)
        window_order_clear(&orders->waiting[i]);
    event_free(orders->posted);
    free(orders);
}

static int by_node(const void *a, const void *b)
{
    return strcmp(((const struct ordered_part *)a)->node, ((const struct ordered_part *)b)->node);
}

int window_orders_post(struct window_orders *orders, struct window_order *order, struct error *err)
{
    qsort(order->parts, order->count, sizeof *order->parts, by_node);
    pthread_mutex_lock(&orders->lock);
    const bool has_room = orders->count < MOST_WAITING;
    if (has_room)
        orders->waiting[orders->count++] = *order;
    pthread_mutex_unlock(&orders->lock);
    if (!has_room)
        return error_set(err, "%d windows are waiting to be ordered; try again", MOST_WAITING);
    *order = (struct window_order){0};
    event_active(orders->posted, EV_READ, 0);
    return 0;
}
