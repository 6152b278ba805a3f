/* translate.h - a replayed call as OTF2's records. */
#pragma once

#include "client/aggctl/trace/otf2/definitions.h"
#include "client/aggctl/trace/otf2/sorter.h"

/* After a failure, errno has the cause. */
int otf2_translate(const struct replayed_call *call, struct otf2_definitions *definitions,
                   struct sorter *sorter);
