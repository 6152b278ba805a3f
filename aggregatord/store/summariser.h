/* summariser.h - the thread that works out ended runs' figures, so that the writer need not. */
#pragma once

#include "aggregatord/store/sqlite/open.h"
#include "aggregatord/store/trace_writer.h"

struct summariser;

struct summariser *summariser_create(const struct owned_file *file, struct writer *writer,
                                     struct trace_writer *traces, struct error *err);
/* Stop the writer first. */
void summariser_destroy(struct summariser *summariser);
