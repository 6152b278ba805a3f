#include "common/accept_loop.h"

static void resume(evutil_socket_t fd, short events, void *listener)
{
    (void)fd;
    (void)events;
    evconnlistener_enable(listener);
}

static void back_off(struct evconnlistener *listener, void *context)
{
    (void)context;
    const struct timeval pause = {.tv_usec = 200000};
    if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume, listener,
                        &pause) == 0)
        evconnlistener_disable(listener);
}

struct evconnlistener *accept_loop_create(struct event_base *base, int fd,
                                          evconnlistener_cb accepted, void *context,
                                          struct error *err)
{
    struct evconnlistener *listener =
        evconnlistener_new(base, accepted, context, LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    if (listener)
        evconnlistener_set_error_cb(listener, back_off);
    else
        error_describe(err, "out of memory");
    return listener;
}
