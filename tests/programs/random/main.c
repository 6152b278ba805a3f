/* usage: random SEED STEPS [monitored]
 * Each rank writes counts.RANK, in lines of: function, calls, sent, received, peer. */
#include "random.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_SCRATCH = 256, BUFFERED_BYTES = 16 << 20 };

int me, world_size;
bool monitored;

static unsigned short state[3];
static FILE *counts;
static void *blocks[MAX_SCRATCH];
static int block_count;

static void start_draws(unsigned long seed, unsigned long step)
{
    unsigned long mixed = (seed << 32 | step) * 0x9e3779b97f4a7c15;
    for (int i = 0; i < 3; i++)
        state[i] = (unsigned short)(mixed >> 16 * (i + 1));
}

int draw(int choices)
{
    return (int)(erand48(state) * choices);
}

void *scratch(long bytes)
{
    if (block_count == MAX_SCRATCH || !(blocks[block_count] = calloc((size_t)bytes + 1, 1)))
        abort();
    return blocks[block_count++];
}

void expect_call(const char *function)
{
    fprintf(counts, "%s 1 0 0 %d\n", function, NOBODY);
}

void expect_bytes(const char *function, long sent, long received)
{
    fprintf(counts, "%s 0 %ld %ld %d\n", function, sent, received, NOBODY);
}

void expect_message(const char *function, int world_rank, long bytes)
{
    fprintf(counts, "%s 0 %ld 0 %d\n", function, bytes, world_rank);
}

static void take_step(void)
{
    static void (*const steps[])(void) = {
        messages_round,   messages_round,   messages_round,      messages_shift,
        collectives_call, collectives_call, collectives_call,    collectives_call,
        types_renew,      one_sided_epoch,  communicators_renew, communicators_renew};
    steps[draw(LENGTH(steps))]();
    while (block_count)
        free(blocks[--block_count]);
}

int main(int argc, char **argv)
{
    static char buffered[BUFFERED_BYTES];
    if (argc < 3)
        return EXIT_FAILURE;
    unsigned long seed = strtoul(argv[1], NULL, 10), steps = strtoul(argv[2], NULL, 10);
    monitored = argc > 3;

    int level;
    MPI_Init_thread(NULL, NULL, seed % 2 ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    char path[32];
    snprintf(path, sizeof path, "counts.%d", me);
    if (world_size < 2 || world_size > MAX_RANKS || !(counts = fopen(path, "w")))
        return EXIT_FAILURE;
    expect_call("Init_thread");
    MPI_Buffer_attach(buffered, sizeof buffered);

    start_draws(seed, 0);
    types_create();
    communicators_create();
    for (unsigned long step = 1; step <= steps; step++) {
        start_draws(seed, step);
        take_step();
    }
    expect_call("Finalize");
    return MPI_Finalize() || ferror(counts) || fclose(counts);
}
