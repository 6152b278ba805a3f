/* node.h - a node_ranks fed with forged segments. Every record that it makes must decode. */
#pragma once

#include "agentd/attach/node_ranks.h"

enum { NODE_RECORDS = 1024, NODE_UID = 54321 };

struct node {
    struct event_base *base;
    struct node_ranks *node_ranks;
    struct loss_log loss_log;
    struct codec *codec;
    struct frame records[NODE_RECORDS];
    size_t record_count;
    uint64_t largest_bytes; /* of a record; 0 for any */
};

extern struct node node;

void node_start(void);
void node_restart(void); /* a new agent; the records stay */
void node_stop(void);

struct forged {
    int fd;
    struct segment *segment;
};

/* A running rank of job "1" that counts in nanoseconds, and left MPI_Init `age_ns` ago. */
struct forged forge(uint32_t rank, uint32_t world_size, uint64_t age_ns);
void forge_call(struct forged rank, uint32_t thread, struct segment_call_row row);
void forge_finalize(struct forged rank, uint64_t window_ticks);

/* A part of one rank, which the test advances by itself. There is one at a time. */
struct part *node_part_start(struct forged forged);
void node_part_stop(struct part *part);

/* As from this process, with no pidfd. */
void node_offer(int segment_fd);

size_t node_count(enum frame_kind kind);
const Wire__Record *node_record(size_t index);

/* These return the latest record, which lasts until the next is decoded. */
const Wire__Record *node_detail_now(void);
const Wire__Record *node_await(enum frame_kind kind, size_t count);
