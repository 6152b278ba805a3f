/* address.h - where a daemon listens: unix:PATH, or HOST:PORT, which always means TLS. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define ADDRESS_DEFAULT_API "unix:/run/mpiwatch-aggregator/api.sock"

enum { ADDRESS_DEFAULT_HTTPS_PORT = 7421 };

struct address {
    bool is_unix;
    char path[sizeof((struct sockaddr_un){0}.sun_path)];
    char host[256]; /* without the brackets of an IPv6 address */
    uint16_t port;
};

int address_parse(struct address *address, const char *text, struct error *err);

/* A path that starts with @ names an abstract socket. Returns the length, or 0 if too long. */
socklen_t address_of_path(const char *path, struct sockaddr_un *out);

/* Any user can bind an abstract name, so ask this of a connection to one. */
bool address_peer_is_our_user(int fd);

/* These return a listening, nonblocking, close-on-exec socket. A socket file is never more open
 * than `mode`. One left by a dead process is replaced; a live one, or another file, is an error.
 * An abstract name that is taken leaves errno at EADDRINUSE. */
int address_listen_path(const char *path, int type, mode_t mode, struct error *err);
int address_listen(const struct address *address, mode_t mode, struct error *err);
