/* codec.h - messages to frames and back. A codec reuses its buffers and serves one thread. */
#pragma once

#include "proto/frame.h"

#include <wire.pb-c.h>

struct codec;

struct codec *codec_create(struct error *err);
void codec_destroy(struct codec *codec);

/* The frame's bytes last until the next codec_encode. */
int codec_encode(struct codec *codec, const struct frame_header *header,
                 const ProtobufCMessage *message, struct frame *frame, struct error *err);

/* Each result lasts until the next decode, and has passed the checks of check.h. */
const Wire__Record *codec_decode_record(struct codec *codec, const struct frame *frame,
                                        struct error *err);
const Wire__Hello *codec_decode_hello(struct codec *codec, const struct frame *frame,
                                      struct error *err);
const Wire__Ack *codec_decode_ack(struct codec *codec, const struct frame *frame,
                                  struct error *err);

/* Unchecked: for trace_block_decode. */
const Wire__TraceBlock *codec_decode_trace_block(struct codec *codec, const struct frame *frame,
                                                 struct error *err);

/* Memory in which to build a message. It lasts until the next decode. */
void *codec_scratch(struct codec *codec, size_t size, struct error *err);

/* A checked record without its breakdowns, which are most of a detail. Its memory is from
 * `allocator`, and is never given back to it. */
const Wire__Record *codec_decode_lean(struct codec *codec, const struct frame *frame,
                                      const ProtobufCAllocator *allocator, struct error *err);
