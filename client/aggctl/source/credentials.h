/* credentials.h - how aggctl proves who is asking, over HTTPS. */
#pragma once

#include "common/error.h"

/* The Authorization header for one request: a token if the user has given one, else a new MUNGE
 * credential. An empty `munge_socket` means MUNGE's default. The caller frees the result. */
char *credentials_header(const char *munge_socket, struct error *err);
