/* trace_writer.h - the thread that appends blocks to their traces' files, and deletes traces.
 * Nothing that acknowledges a record waits for it. Safe across threads. */
#pragma once

#include "aggregatord/store/writer.h"

struct trace_writer;

struct trace_writer *trace_writer_create(const struct owned_file *file, struct writer *writer,
                                         struct error *err);
/* Call it after destroying the registered readers, and before the writer. It stores what is
 * queued. */
void trace_writer_destroy(struct trace_writer *traces);

/* Copies a whole frame, or drops it if its part has its share of the queue. */
void trace_writer_submit(struct trace_writer *traces, const char *node, const struct frame *frame);

/* The database has changed: it may know more parts, and leave less room. */
void trace_writer_wake(struct trace_writer *traces);

/* Makes a reader wait for the queued blocks before it opens a trace. */
void trace_writer_register_reader(struct trace_writer *traces, struct database *reader);

struct trace_usage trace_writer_usage(struct trace_writer *traces);
