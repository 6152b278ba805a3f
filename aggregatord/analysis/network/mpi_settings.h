/* mpi_settings.h - the variables that choose a network, as the ranks had them. */
#pragma once

#include "aggregatord/analysis/model/figures.h"

#include <jansson.h>

/* A new object from name to value, or NULL when out of memory.
 * Where nodes disagree, the value is that of the lowest rank's. */
json_t *mpi_settings_of(const struct figures *figures);

/* The kind of the ports to which a variable confines MPI. */
struct port_choice {
    const char *variable; /* NULL if none does */
    uint32_t kind;        /* a Wire__PortKind; then unknown */
};

struct port_choice mpi_settings_port_choice(const struct figures *whole);
