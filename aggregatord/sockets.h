/* sockets.h - the listening sockets: passed by the service manager, or else made here. */
#pragma once

#include "aggregatord/settings.h"

struct listening_socket {
    int fd;
    bool is_unix;
    const char *made_path; /* a socket file that is ours to remove */
};

struct sockets {
    struct listening_socket agents;
    struct listening_socket api;
    struct listening_socket https; /* its descriptor is -1 if there is none */
};

/* Takes the passed sockets, which must agree with the settings. A failure is wrong usage. */
int sockets_inherit(struct sockets *sockets, const struct aggregator_settings *settings,
                    struct error *err);

/* Makes the rest. The settings must outlive them. */
int sockets_open(struct sockets *sockets, const struct aggregator_settings *settings,
                 struct error *err);
void sockets_close(const struct sockets *sockets);
