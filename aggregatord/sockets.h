/* sockets.h - the listening sockets: passed by the service manager, or else made here. */
#pragma once

#include "aggregatord/settings.h"

struct endpoint {
    int fd;
    bool is_unix;
    const char *made_path; /* a socket file that is ours to remove */
};

struct endpoints {
    struct endpoint agents;
    struct endpoint api;
    struct endpoint https; /* its descriptor is -1 if there is none */
};

/* Takes the passed sockets, which must agree with the settings. A failure is wrong usage. */
int endpoints_inherit(struct endpoints *endpoints, const struct settings *settings,
                      struct error *err);

/* Makes the rest. The settings must outlive them. */
int endpoints_open(struct endpoints *endpoints, const struct settings *settings, struct error *err);
void endpoints_close(const struct endpoints *endpoints);
