/* static_mpi.h - whether an executable has its MPI inside it, where no preload can come between. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* False for any file that is not ELF. A stripped one is recognised only if all of it is static. */
bool static_mpi_is_in(FILE *file);
