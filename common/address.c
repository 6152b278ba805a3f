#include "common/address.h"

#include "common/path.h"
#include "common/units.h"

#include <errno.h>
#include <libgen.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* The kernel lowers it to net.core.somaxconn. */
enum { BACKLOG = 16384 };

static int refuse_long_path(const char *path, struct error *err)
{
    return error_set(err, "a socket's path must have 1 to %zu bytes: '%.200s'",
                     sizeof((struct address){0}.path) - 1, path);
}

int address_parse(struct address *address, const char *text, struct error *err)
{
    *address = (struct address){0};
    if (strncasecmp(text, "unix:", 5) == 0) {
        const size_t length = strlen(text + 5);
        if (length == 0 || length >= sizeof address->path)
            return refuse_long_path(text + 5, err);
        address->is_unix = true;
        memcpy(address->path, text + 5, length);
        return 0;
    }
    const char *colon = strrchr(text, ':');
    const bool bracketed = colon && *text == '[' && colon[-1] == ']';
    const char *host = text + bracketed;
    const size_t length = colon ? (size_t)(colon - host) - bracketed : 0;
    uint64_t port = 0;
    if (length == 0 || length >= sizeof address->host ||
        strcspn(host, bracketed ? "/ ]" : "/ :") < length ||
        units_parse_count(colon + 1, &port, err) != 0 || port == 0 || port > UINT16_MAX)
        return error_set(err, "'%.200s' is not an address: write unix:PATH or HOST:PORT", text);
    memcpy(address->host, host, length);
    address->port = (uint16_t)port;
    return 0;
}

socklen_t address_of_path(const char *path, struct sockaddr_un *out)
{
    const size_t length = strlen(path);
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (length == 0 || length >= sizeof out->sun_path)
        return 0;
    memcpy(out->sun_path, path, length);
    if (*path == '@')
        out->sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

bool address_peer_is_our_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static int clear_path(const struct sockaddr_un *name, socklen_t length, int type, struct error *err)
{
    const char *path = name->sun_path;
    struct stat status;
    if (lstat(path, &status) != 0) {
        struct sockaddr_un copy = *name;
        return path_make_folder(dirname(copy.sun_path), 0755, err);
    }
    if (!S_ISSOCK(status.st_mode))
        return error_set(err, "%s exists and is not a socket; choose another path", path);
    const int probe = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return error_set(err, "cannot make a socket: %s", strerror(errno));
    const bool dead =
        connect(probe, (const struct sockaddr *)name, length) != 0 && errno == ECONNREFUSED;
    close(probe);
    if (!dead)
        return error_set(err, "%s is in use; stop the process that listens there first", path);
    if (unlink(path) != 0)
        return error_set(err, "cannot replace %s: %s", path, strerror(errno));
    return 0;
}

int address_listen_path(const char *path, int type, mode_t mode, struct error *err)
{
    struct sockaddr_un name;
    const socklen_t length = address_of_path(path, &name);
    if (length == 0)
        return refuse_long_path(path, err);
    const bool is_file = *path != '@';
    if (is_file && clear_path(&name, length, type, err) != 0)
        return -1;
    /* Nobody can connect before listen, so the mode is in force in time. */
    const int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&name, length) == 0 &&
        (!is_file || chmod(path, mode) == 0) && listen(fd, BACKLOG) == 0)
        return fd;
    const int cause = errno;
    if (fd >= 0)
        close(fd);
    error_describe(err, "cannot listen on %s: %s", path, strerror(cause));
    errno = cause;
    return -1;
}

static int listen_tcp(const struct addrinfo *where)
{
    const int on = 1;
    const int fd = socket(where->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, where->ai_addr, where->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0)
        return fd;
    const int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

int address_listen(const struct address *address, mode_t mode, struct error *err)
{
    if (address->is_unix)
        return address_listen_path(address->path, SOCK_STREAM, mode, err);
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    const int code = getaddrinfo(address->host, port, &hints, &found);
    if (code != 0)
        return error_set(err, "cannot resolve %s: %s", address->host, gai_strerror(code));
    int fd = -1;
    for (const struct addrinfo *where = found; where && fd < 0; where = where->ai_next) {
        fd = listen_tcp(where);
        if (fd < 0 && errno == EADDRINUSE)
            break;
    }
    if (fd < 0)
        error_describe(err, "cannot listen on %s:%s: %s", address->host, port, strerror(errno));
    freeaddrinfo(found);
    return fd;
}
