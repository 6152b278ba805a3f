#include "random.h"

enum { ACCESSES = 4, MAX_COUNT = 12 };

/* Each access has a part of the window to itself. */
static void access_part(const struct communicator *comm, MPI_Win window, struct type type,
                        MPI_Aint offset)
{
    int target = draw(8) ? draw(comm->local.size) : MPI_PROC_NULL, count = draw(MAX_COUNT);
    int peer = target == MPI_PROC_NULL ? NOBODY : comm->local.world[target];
    long bytes = peer == NOBODY ? 0 : count * type.bytes;
    void *buffer = scratch(count * type.extent);
    switch (draw(3)) {
    case 0:
        CALL(Put, buffer, count, type.handle, target, offset, count, type.handle, window);
        expect_message("Put", peer, bytes);
        break;
    case 1:
        CALL(Accumulate, buffer, count, type.handle, target, offset, count, type.handle,
             MPI_REPLACE, window);
        expect_message("Accumulate", peer, bytes);
        break;
    default:
        CALL(Get, buffer, count, type.handle, target, offset, count, type.handle, window);
        expect_bytes("Get", 0, bytes);
    }
}

void one_sided_epoch(void)
{
    const struct communicator *comm = communicators_draw();
    /* Open MPI 4.1 mixes up the files behind windows that disjoint groups create at once. */
    if (monitored || comm->local.size < world_size)
        return;
    struct type type = types_draw();
    long part_bytes = MAX_COUNT * type.extent, bytes = part_bytes * ACCESSES * world_size;
    void *memory;
    MPI_Win window;
    CALL(Win_allocate, bytes, 1, MPI_INFO_NULL, comm->handle, &memory, &window);
    CALL(Win_fence, 0, window);
    /* So that the ranks draw different accesses. */
    for (int skipped = 0; skipped < 3 * ACCESSES * me; skipped++)
        draw(1);
    for (int i = 0; i < ACCESSES; i++)
        access_part(comm, window, type, (me * ACCESSES + i) * part_bytes);
    CALL(Win_fence, 0, window);
    CALL(Win_free, &window);
}
