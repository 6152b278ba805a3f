/* projection.h - an answer of /v1/project, as aggctl project shows it. */
#pragma once

#include "client/aggctl/text/format.h"

int projection_print(FILE *out, const json_t *answer, bool ignores_mpi, enum format format,
                     struct error *err);
