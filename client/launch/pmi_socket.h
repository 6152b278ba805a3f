/* pmi_socket.h - one question to Hydra's proxy, on the socket that MPI_Init is about to use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* A line that names this process's world. False, with nothing sent, unless PMI_FD leads to `proxy`.
 * The proxy takes the asker for an MPI process, so only ask on the way into MPI_Init. */
bool pmi_socket_ask_world(pid_t proxy, char *line, size_t size);
