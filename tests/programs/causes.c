/* causes.c - in every round the last rank sleeps, and all the others wait for it, some through each
 * other. Each prints how much of its calls' time that rank spent asleep, by the clock they share.
 */
#include "scenario.h"

enum { ROUNDS = 4, LATE_MS = 40, MOST_RANKS = 8 };

static double from_s[ROUNDS], until_s[ROUNDS];
static int turn, data[MOST_RANKS], more[MOST_RANKS];
static MPI_Comm ring;
static MPI_Win window;
static MPI_File file;
static MPI_Request kept;

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void chain(void)
{
    if (rank < size - 1)
        MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    if (rank > 0)
        MPI_Send(data, 1, MPI_INT, rank - 1, turn, WORLD);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know these collectives
static void nonblocking(void)
{
    MPI_Iallreduce(data, more, 1, MPI_INT, MPI_SUM, WORLD, &kept);
    MPI_Wait(&kept, MPI_STATUS_IGNORE);
}

static void persistent(void)
{
    MPI_Start(&kept);
    MPI_Wait(&kept, MPI_STATUS_IGNORE);
}

static void iread_all(void)
{
    MPI_File_iread_all(file, data, 1, MPI_INT, &kept);
    MPI_Wait(&kept, MPI_STATUS_IGNORE);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

/* With up to three ranks, all are neighbours. */
static void neighbours(void)
{
    MPI_Neighbor_allgather(data, 1, MPI_INT, more, 1, MPI_INT, ring);
}

static void fence(void)
{
    MPI_Win_fence(0, window);
}

static void epoch(void)
{
    MPI_Group all, late, others;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, (int[]){size - 1}, &late);
    MPI_Group_difference(all, late, &others);
    if (rank == size - 1) {
        MPI_Win_start(others, 0, window);
        MPI_Put(data, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_complete(window);
    } else {
        MPI_Win_post(late, 0, window);
        MPI_Win_wait(window);
    }
}

/* The target is passive: it takes part only by being in MPI. */
static void flush(void)
{
    if (rank == size - 1)
        return;
    MPI_Get(data, 1, MPI_INT, size - 1, 0, 1, MPI_INT, window);
    MPI_Win_flush(size - 1, window);
}

static void open_file(void)
{
    CHECK(MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == 0);
}

static void reopen(void)
{
    open_file();
    MPI_File_close(&file);
}

static void close_file(void)
{
    MPI_File_close(&file);
    open_file();
}

static void write_all(void)
{
    MPI_File_write_at_all(file, 4L * rank, data, 1, MPI_INT, MPI_STATUS_IGNORE);
}

static void split(void)
{
    MPI_File_write_all_begin(file, data, 1, MPI_INT);
    MPI_File_write_all_end(file, data, MPI_STATUS_IGNORE);
}

static void make_persistent(void)
{
    int (*init)(MPI_Comm, MPI_Info, MPI_Request *) =
        dlsym(RTLD_DEFAULT, MPI_VERSION < 4 ? "MPIX_Barrier_init" : "MPI_Barrier_init");
    CHECK(init != NULL);
    init(WORLD, MPI_INFO_NULL, &kept);
}

static void run(void (*step)(void))
{
    CHECK(size <= 3);
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    const int has_window = step == fence || step == epoch || step == flush;
    const int has_file =
        step == close_file || step == write_all || step == split || step == iread_all;
    if (has_window)
        MPI_Win_create(more, sizeof more, sizeof *more, MPI_INFO_NULL, WORLD, &window);
    if (step == flush)
        MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    if (has_file)
        open_file();
    if (step == persistent)
        make_persistent();
    for (turn = 0; turn < ROUNDS; turn++) {
        MPI_Barrier(WORLD);
        from_s[turn] = now_s();
        if (rank == size - 1) {
            sleep_ms(LATE_MS);
            until_s[turn] = now_s();
        }
        step();
    }
    MPI_Bcast(until_s, ROUNDS, MPI_DOUBLE, size - 1, WORLD);
    double wait_s = 0;
    for (int i = 0; i < ROUNDS && rank < size - 1; i++)
        wait_s += until_s[i] > from_s[i] ? until_s[i] - from_s[i] : 0;
    printf("known rank=%d wait_s=%.6f\n", rank, wait_s);
    if (rank == 0)
        MPI_Send(data, 2, MPI_INT, size - 1, 77, WORLD); /* never received */
    MPI_Barrier(WORLD);
    if (step == flush)
        MPI_Win_unlock_all(window);
    if (has_window)
        MPI_Win_free(&window);
    if (has_file)
        MPI_File_close(&file);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(chain, 0),
                                                SCENARIO(nonblocking, 0),
                                                SCENARIO(persistent, 0),
                                                SCENARIO(neighbours, 0),
                                                SCENARIO(fence, 0),
                                                SCENARIO(epoch, 0),
                                                SCENARIO(flush, 0),
                                                SCENARIO(reopen, 0),
                                                SCENARIO(close_file, 0),
                                                SCENARIO(write_all, 0),
                                                SCENARIO(split, 0),
                                                SCENARIO(iread_all, 0),
                                                {0}};
    const struct scenario *scenario = scenarios;
    while (count == 2 && scenario->name && strcmp(scenario->name, arguments[1]) != 0)
        scenario++;
    CHECK(count == 2 && scenario->name);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    run(scenario->play);
    return MPI_Finalize();
}
