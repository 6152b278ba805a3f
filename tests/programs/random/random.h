/* random.h - random valid communication, with a list of what a profiler should count.
 * Sizes and world ranks are worked out here, never asked of MPI or read from a status.
 * Each step starts every rank on the same draws, so it draws what the ranks must agree on first. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

enum { MAX_RANKS = 8, SLOTS = 5, NOBODY = -1 };

#define CALL(name, ...) (expect_call(#name), MPI_##name(__VA_ARGS__))
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

struct type {
    MPI_Datatype handle;
    long bytes;
    long extent;
};

struct group {
    int size;
    int world[MAX_RANKS];
};

struct communicator {
    MPI_Comm handle;
    bool inter;
    struct group local;
    struct group peers; /* the remote group, or else the local one */
};

extern int me, world_size;
/* Leaves out what Open MPI's monitoring misses or takes for the user's messages. */
extern bool monitored;

int draw(int choices);
/* Zeroed, and freed at the end of the step. */
void *scratch(long bytes);

void expect_call(const char *function);
void expect_bytes(const char *function, long sent, long received);
void expect_message(const char *function, int world_rank, long bytes);

/* All types of a run are made of one basic type, so any matches any other. */
void types_create(void);
struct type types_basic(void);
struct type types_draw(void);
void types_renew(void);

void communicators_create(void);
const struct communicator *communicators_draw(void);
void communicators_renew(void);
/* NOBODY if it is not in the group. */
int group_rank(const struct group *group, int world_rank);

void messages_round(void);
void messages_shift(void);
void collectives_call(void);
void one_sided_epoch(void);
