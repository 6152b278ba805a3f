/* usage: counted_ring FOLDER
 * Passes messages round a ring until FOLDER/end exists, and counts its own calls. It waits by
 * sleeping between tests, so that many can share a core. What it prints is the same however long it
 * runs. Each rank makes FOLDER/began.R after MPI_Init, and writes its counts to FOLDER/counts.R. */
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { STEP_US = 60000, NAP_US = 20000, MOST_WORDS = 64, LONGEST_S = 600 };

struct counts {
    long steps;
    long tests;
    long sent_bytes;
    long wrong_messages;
};

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static FILE *create(const char *folder, const char *name, int rank)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.%d", folder, name, rank);
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        exit(1);
    }
    return file;
}

static void await(struct counts *counts, MPI_Request *request)
{
    for (int done = 0;; usleep(NAP_US)) {
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
        counts->tests++;
        if (done)
            return;
    }
}

/* Tells the next rank the last step, once that is known, and returns what the previous one said. */
static long pass_on(struct counts *counts, long last_step, int rank, int size)
{
    const long out[MOST_WORDS] = {counts->steps, last_step};
    long in[MOST_WORDS];
    const int words = 2 + (int)((counts->steps + rank) % (MOST_WORDS - 1));
    MPI_Request receive, send;
    MPI_Irecv(in, MOST_WORDS, MPI_LONG, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &receive);
    MPI_Isend(out, words, MPI_LONG, (rank + 1) % size, 0, MPI_COMM_WORLD, &send);
    await(counts, &send);
    await(counts, &receive);
    counts->sent_bytes += words * (long)sizeof *out;
    counts->wrong_messages += in[0] != counts->steps++;
    return in[1];
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    const double start_s = now_s();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char end[PATH_MAX];
    snprintf(end, sizeof end, "%s/end", argv[1]);
    fclose(create(argv[1], "began", rank));

    struct counts counts = {0};
    for (long last_step = LONG_MAX; counts.steps <= last_step; usleep(STEP_US)) {
        if (rank == 0 && last_step == LONG_MAX &&
            (access(end, F_OK) == 0 || now_s() - start_s > LONGEST_S))
            last_step = counts.steps + size;
        const long heard = pass_on(&counts, last_step, rank, size);
        last_step = heard < last_step ? heard : last_step;
    }
    printf("rank %d of %d got %ld wrong messages\n", rank, size, counts.wrong_messages);
    const double wall_s = now_s() - start_s;
    MPI_Finalize();

    FILE *file = create(argv[1], "counts", rank);
    fprintf(file,
            "{\"calls\": {\"MPI_Irecv\": %ld, \"MPI_Isend\": %ld, \"MPI_Test\": %ld},"
            " \"sent_bytes\": %ld, \"wall_s\": %.6f}\n",
            counts.steps, counts.steps, counts.tests, counts.sent_bytes, wall_s);
    return fclose(file) != 0;
}
