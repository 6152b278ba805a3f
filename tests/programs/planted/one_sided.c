/* one_sided.c - an epoch in each step, in which a rank accesses the next one's window. */
#include "planted.h"

static MPI_Win window;
static MPI_Group origin, target;
static int next;

void one_sided_start(void)
{
    MPI_Group world;
    void *memory;
    const int previous = (rank + size - 1) % size;
    next = (rank + 1) % size;
    MPI_Win_allocate(plan.bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &previous, &origin);
    MPI_Group_incl(world, 1, &next, &target);
    MPI_Group_free(&world);
    if (is_variant("fence"))
        MPI_Win_fence(0, window);
    if (is_variant("flush"))
        MPI_Win_lock_all(0, window);
}

void one_sided_finish(void)
{
    if (is_variant("flush"))
        MPI_Win_unlock_all(window);
    MPI_Group_free(&origin);
    MPI_Group_free(&target);
    MPI_Win_free(&window);
}

static void access_next(void)
{
    const int bytes = plan.bytes;
    if (plan.seed % 3 == 0)
        MPI_Put(outgoing, bytes, MPI_BYTE, next, 0, bytes, MPI_BYTE, window);
    else if (plan.seed % 3 == 1)
        MPI_Get(incoming, bytes, MPI_BYTE, next, 0, bytes, MPI_BYTE, window);
    else
        MPI_Accumulate(outgoing, bytes, MPI_BYTE, next, 0, bytes, MPI_BYTE, MPI_REPLACE, window);
}

void one_sided_step(void)
{
    work();
    if (is_variant("fence")) {
        access_next();
        MPI_Win_fence(0, window);
    } else if (is_variant("pscw")) {
        MPI_Win_post(origin, 0, window);
        MPI_Win_start(target, 0, window);
        access_next();
        MPI_Win_complete(window);
        MPI_Win_wait(window);
    } else if (is_variant("lock")) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
        access_next();
        MPI_Win_unlock(next, window);
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (is_variant("flush")) {
        access_next();
        MPI_Win_flush(next, window);
        MPI_Barrier(MPI_COMM_WORLD);
    } else {
        fail(plan.variant);
    }
}
