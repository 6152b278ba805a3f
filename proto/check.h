/* check.h - what a reader of a decoded message may rely on. */
#pragma once

#include "proto/frame.h"

#include <wire.pb-c.h>

/* The sections of the header's kind, and no others, are present with all of their sub-messages
 * (an empty table is an empty sub-message). Columns have equal lengths, unless wire.proto says that
 * they may be empty, and there is at least one rank. Ranks ascend; in a detail they and the peers
 * are below the world size. Row references, states and function ids are in range. No MPI time
 * exceeds its window. A timeline has a point, and its ages ascend. A final record is a detail with
 * no running rank. Texts are UTF-8, within limits.h, and the job and node are not empty. A port's
 * kind may be one that we do not know. */
int check_record(const struct frame_header *header, const Wire__Record *record, struct error *err);

int check_hello(const Wire__Hello *hello, struct error *err);
