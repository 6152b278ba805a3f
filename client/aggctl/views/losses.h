/* losses.h - an answer of /v1/losses, as aggctl jobs --by shows it. */
#pragma once

#include "client/aggctl/text/format.h"

/* Text adds members to the answer's rows. */
int losses_print(FILE *out, json_t *answer, enum format format, struct error *err);
