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

static struct listening_socket *socket_of(struct sockets *sockets, int fd,
                                          const struct aggregator_settings *settings)
{
    if (listens_at(fd, &settings->api_address))
        return &sockets->api;
    if (settings->ingest && listens_at(fd, &settings->ingest_address))
        return &sockets->agents;
    if (listens_at(fd, &settings->https_address))
        return &sockets->https;
    /* An address that was not set matches any port. */
    return listens_at(fd, &settings->ingest_address) ? &sockets->agents : NULL;
}

static int inherit(struct sockets *sockets, int fd, const struct aggregator_settings *settings,
                   struct error *err)
{
    struct listening_socket *listening = socket_of(sockets, fd, settings);
    if (!listening || listening->fd >= 0)
        return error_set(
            err,
            "the service manager passed a socket other than one for 'ingest' (%s) and "
            "those for 'api' (%s, port %u); make ListenStream= in the socket unit agree",
            settings->ingest ? settings->ingest : "any port", settings->api,
            settings->https_address.port);
    *listening =
        (struct listening_socket){.fd = fd, .is_unix = sd_is_socket(fd, AF_UNIX, 0, -1) > 0};
    if (evutil_make_socket_nonblocking(fd) != 0)
        return error_set(err, "cannot use a passed socket: %s", strerror(errno));
    return 0;
}

int sockets_inherit(struct sockets *sockets, const struct aggregator_settings *settings,
                    struct error *err)
{
    *sockets = (struct sockets){{.fd = -1, .is_unix = settings->ingest_address.is_unix},
                                {.fd = -1, .is_unix = true},
                                {.fd = -1}};
    const int count = sd_listen_fds(true);
    if (count < 0)
        return error_set(err, "cannot take the sockets in LISTEN_FDS: %s", strerror(-count));
    for (int i = 0; i < count; i++)
        if (inherit(sockets, SD_LISTEN_FDS_START + i, settings, err) != 0)
            return -1;
    if (sockets->agents.fd < 0 && !settings->ingest)
        return error_set(err, "say where agents connect, with --ingest HOST:PORT or unix:PATH, or "
                              "with 'ingest =' in the configuration file");
    return 0;
}

static int open_one(struct listening_socket *listening, const struct address *address, mode_t mode,
                    struct error *err)
{
    if (listening->fd >= 0)
        return 0;
    listening->fd = address_listen(address, mode, err);
    if (listening->fd < 0)
        return -1;
    listening->made_path = address->is_unix ? address->path : NULL;
    return 0;
}

int sockets_open(struct sockets *sockets, const struct aggregator_settings *settings,
                 struct error *err)
{
    if (open_one(&sockets->agents, &settings->ingest_address, INGEST_MODE, err) != 0)
        return -1;
    if (settings->https && open_one(&sockets->https, &settings->https_address, 0, err) != 0)
        return -1;
    return open_one(&sockets->api, &settings->api_address, API_MODE, err);
}

static void close_one(const struct listening_socket *listening)
{
    if (listening->made_path)
        unlink(listening->made_path);
    if (listening->fd >= 0)
        close(listening->fd);
}

void sockets_close(const struct sockets *sockets)
{
    close_one(&sockets->https);
    close_one(&sockets->api);
    close_one(&sockets->agents);
}
