/* network_settings.h - the variables that choose an MPI library's network. Only these are ever
 * recorded, since the rest of the environment may hold secrets. */
#pragma once

#include <stddef.h>

/* Writes a NAME=value line for each that is set, as far as whole lines fit. Call it before
 * MPI_Init, which sets some of them itself. */
void network_settings(char *out, size_t size);
