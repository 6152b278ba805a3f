/* ports.h - what a reader should know about the ports. Each adds nothing if all is well. */
#pragma once

#include "aggregatord/analysis/network/identify.h"

void note_faster_port(struct sentence *note, const struct figures *whole,
                      const struct carrier *carrier);
void note_port_gaps(struct sentence *note, const struct figures *figures);
void note_port_errors(struct sentence *note, const struct figures *figures);
void note_congestion(struct sentence *note, const struct figures *figures);
void note_shared_nodes(struct sentence *note, const struct figures *figures);
