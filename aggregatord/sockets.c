#include "aggregatord/sockets.h"

#include <errno.h>
#include <event2/util.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { INGEST_MODE = 0660, API_MODE = 0666 };

/* Of a network address only the port is compared: the manager may listen on every interface. */
static bool listens_at(int fd, const struct address *address)
{
    return address->is_unix ? sd_is_socket_unix(fd, SOCK_STREAM, 1, address->path, 0) > 0
                            : sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, 1, address->port) > 0;
}

static struct endpoint *endpoint_of(struct endpoints *endpoints, int fd,
                                    const struct settings *settings)
{
    if (listens_at(fd, &settings->api_address))
        return &endpoints->api;
    if (settings->ingest && listens_at(fd, &settings->ingest_address))
        return &endpoints->agents;
    if (listens_at(fd, &settings->https_address))
        return &endpoints->https;
    /* Unset, it matches any port. */
    return listens_at(fd, &settings->ingest_address) ? &endpoints->agents : NULL;
}

static int inherit(struct endpoints *endpoints, int fd, const struct settings *settings,
                   struct error *err)
{
    struct endpoint *endpoint = endpoint_of(endpoints, fd, settings);
    if (!endpoint || endpoint->fd >= 0)
        return error_set(
            err,
            "the service manager passed a socket other than one for 'ingest' (%s) and "
            "those for 'api' (%s, port %u); make ListenStream= in the socket unit agree",
            settings->ingest ? settings->ingest : "any port", settings->api,
            settings->https_address.port);
    *endpoint = (struct endpoint){.fd = fd, .is_unix = sd_is_socket(fd, AF_UNIX, 0, -1) > 0};
    if (evutil_make_socket_nonblocking(fd) != 0)
        return error_set(err, "cannot use a passed socket: %s", strerror(errno));
    return 0;
}

int endpoints_inherit(struct endpoints *endpoints, const struct settings *settings,
                      struct error *err)
{
    *endpoints = (struct endpoints){{.fd = -1, .is_unix = settings->ingest_address.is_unix},
                                    {.fd = -1, .is_unix = true},
                                    {.fd = -1}};
    const int count = sd_listen_fds(true);
    if (count < 0)
        return error_set(err, "cannot take the sockets in LISTEN_FDS: %s", strerror(-count));
    for (int i = 0; i < count; i++)
        if (inherit(endpoints, SD_LISTEN_FDS_START + i, settings, err) != 0)
            return -1;
    if (endpoints->agents.fd < 0 && !settings->ingest)
        return error_set(err, "say where agents connect, with --ingest HOST:PORT or unix:PATH, or "
                              "with 'ingest =' in the configuration file");
    return 0;
}

static int open_one(struct endpoint *endpoint, const struct address *address, mode_t mode,
                    struct error *err)
{
    if (endpoint->fd >= 0)
        return 0;
    endpoint->fd = address_listen(address, mode, err);
    if (endpoint->fd < 0)
        return -1;
    endpoint->made_path = address->is_unix ? address->path : NULL;
    return 0;
}

int endpoints_open(struct endpoints *endpoints, const struct settings *settings, struct error *err)
{
    if (open_one(&endpoints->agents, &settings->ingest_address, INGEST_MODE, err) != 0)
        return -1;
    if (settings->https && open_one(&endpoints->https, &settings->https_address, 0, err) != 0)
        return -1;
    return open_one(&endpoints->api, &settings->api_address, API_MODE, err);
}

static void close_one(const struct endpoint *endpoint)
{
    if (endpoint->made_path)
        unlink(endpoint->made_path);
    if (endpoint->fd >= 0)
        close(endpoint->fd);
}

void endpoints_close(const struct endpoints *endpoints)
{
    close_one(&endpoints->https);
    close_one(&endpoints->api);
    close_one(&endpoints->agents);
}
