/* collectives.c - the bytes are those of the table in docs/reference/hook.md. */
#include "random.h"

enum { MAX_COUNT = 12 };

struct blocks {
    int counts[MAX_RANKS], offsets[MAX_RANKS];
    int total;
};

struct plan {
    const struct communicator *comm;
    struct type type;
    bool blocking, in_place;
    int root;     /* as MPI is told it */
    bool is_root; /* has the root's part */
    bool is_leaf; /* has a block of its own, as has the root unless there are two groups */
    int count;
    int counts[MAX_RANKS][MAX_RANKS]; /* from world rank, to world rank */
    void *out, *in;
};

static void note_elements(const struct plan *plan, const char *function, int sent, int received)
{
    expect_bytes(function, sent * plan->type.bytes, received * plan->type.bytes);
}

#define COLLECTIVE(name, nonblocking_name, sent, received, ...)                          \
    do {                                                                                 \
        MPI_Request request;                                                             \
        if (plan->blocking) {                                                            \
            CALL(name, __VA_ARGS__, plan->comm->handle);                                 \
        } else {                                                                         \
            CALL(nonblocking_name, __VA_ARGS__, plan->comm->handle, &request);           \
            CALL(Wait, &request, MPI_STATUS_IGNORE);                                     \
        }                                                                                \
        note_elements(plan, plan->blocking ? #name : #nonblocking_name, sent, received); \
    } while (0)

/* An argument that MPI ignores is given a value that would show if it were counted. */
#define BLOCK(significant) (significant) ? plan->count : 1000, plan->type.handle

/* A world rank of NOBODY stands for each peer in turn. */
static struct blocks blocks_of(const struct plan *plan, int from, int to)
{
    struct blocks blocks = {0};
    for (int i = 0; i < plan->comm->peers.size; i++) {
        int peer = plan->comm->peers.world[i];
        blocks.counts[i] = plan->counts[from == NOBODY ? peer : from][to == NOBODY ? peer : to];
        blocks.offsets[i] = i * MAX_COUNT;
        blocks.total += blocks.counts[i];
    }
    return blocks;
}

static void *or_in_place(const struct plan *plan, bool allowed, void *buffer)
{
    return plan->in_place && allowed ? MPI_IN_PLACE : buffer;
}

static int all_blocks(const struct plan *plan)
{
    return plan->count * plan->comm->peers.size;
}

static void broadcast(const struct plan *plan)
{
    COLLECTIVE(Bcast, Ibcast, plan->is_root * plan->count,
               (plan->is_leaf && !plan->is_root) * plan->count, plan->in, BLOCK(true), plan->root);
}

static void gather(const struct plan *plan)
{
    void *out = or_in_place(plan, plan->is_root, plan->out);
    COLLECTIVE(Gather, Igather, plan->is_leaf * plan->count, plan->is_root * all_blocks(plan), out,
               BLOCK(plan->is_leaf && out != MPI_IN_PLACE), plan->in, BLOCK(plan->is_root),
               plan->root);
}

static void scatter(const struct plan *plan)
{
    void *in = or_in_place(plan, plan->is_root, plan->in);
    COLLECTIVE(Scatter, Iscatter, plan->is_root * all_blocks(plan), plan->is_leaf * plan->count,
               plan->out, BLOCK(plan->is_root), in, BLOCK(plan->is_leaf && in != MPI_IN_PLACE),
               plan->root);
}

static void gather_unequal(const struct plan *plan)
{
    struct blocks all = blocks_of(plan, NOBODY, 0);
    int own = plan->counts[me][0];
    COLLECTIVE(Gatherv, Igatherv, plan->is_leaf * own, plan->is_root * all.total,
               or_in_place(plan, plan->is_root, plan->out), own, plan->type.handle, plan->in,
               all.counts, all.offsets, plan->type.handle, plan->root);
}

static void scatter_unequal(const struct plan *plan)
{
    struct blocks all = blocks_of(plan, 0, NOBODY);
    int own = plan->counts[0][me];
    COLLECTIVE(Scatterv, Iscatterv, plan->is_root * all.total, plan->is_leaf * own, plan->out,
               all.counts, all.offsets, plan->type.handle,
               or_in_place(plan, plan->is_root, plan->in), own, plan->type.handle, plan->root);
}

static void gather_to_all(const struct plan *plan)
{
    COLLECTIVE(Allgather, Iallgather, plan->count, all_blocks(plan),
               or_in_place(plan, true, plan->out), BLOCK(!plan->in_place), plan->in, BLOCK(true));
}

static void gather_unequal_to_all(const struct plan *plan)
{
    struct blocks all = blocks_of(plan, NOBODY, 0);
    int own = plan->counts[me][0];
    COLLECTIVE(Allgatherv, Iallgatherv, own, all.total, or_in_place(plan, true, plan->out), own,
               plan->type.handle, plan->in, all.counts, all.offsets, plan->type.handle);
}

static void all_to_all(const struct plan *plan)
{
    COLLECTIVE(Alltoall, Ialltoall, all_blocks(plan), all_blocks(plan),
               or_in_place(plan, true, plan->out), BLOCK(!plan->in_place), plan->in, BLOCK(true));
}

static void all_to_all_unequal(const struct plan *plan)
{
    struct blocks out = blocks_of(plan, me, NOBODY), in = blocks_of(plan, NOBODY, me);
    COLLECTIVE(Alltoallv, Ialltoallv, out.total, in.total, plan->out, out.counts, out.offsets,
               plan->type.handle, plan->in, in.counts, in.offsets, plan->type.handle);
}

static void reduce(const struct plan *plan)
{
    COLLECTIVE(Reduce, Ireduce, plan->is_leaf * plan->count, plan->is_root * plan->count,
               or_in_place(plan, plan->is_root, plan->out), plan->in, BLOCK(true), MPI_MAX,
               plan->root);
}

static void reduce_to_all(const struct plan *plan)
{
    COLLECTIVE(Allreduce, Iallreduce, plan->count, plan->count, or_in_place(plan, true, plan->out),
               plan->in, BLOCK(true), MPI_MAX);
}

static void scan(const struct plan *plan)
{
    COLLECTIVE(Scan, Iscan, plan->count, plan->count, or_in_place(plan, true, plan->out), plan->in,
               BLOCK(true), MPI_MAX);
}

static void exclusive_scan(const struct plan *plan)
{
    COLLECTIVE(Exscan, Iexscan, plan->count, (plan->comm->local.world[0] != me) * plan->count,
               plan->out, plan->in, BLOCK(true), MPI_MAX);
}

static void reduce_and_scatter(const struct plan *plan)
{
    struct blocks all = blocks_of(plan, 0, NOBODY);
    COLLECTIVE(Reduce_scatter, Ireduce_scatter, all.total, plan->counts[0][me], plan->out, plan->in,
               all.counts, plan->type.handle, MPI_MAX);
}

static const struct {
    void (*call)(const struct plan *);
    bool reduces, one_group_only;
} collectives[] = {
    {.call = broadcast},
    {.call = gather},
    {.call = scatter},
    {.call = gather_unequal},
    {.call = scatter_unequal},
    {.call = gather_to_all},
    {.call = gather_unequal_to_all},
    {.call = all_to_all},
    {.call = all_to_all_unequal},
    {.call = reduce, .reduces = true},
    {.call = reduce_to_all, .reduces = true},
    {.call = scan, .reduces = true, .one_group_only = true},
    {.call = exclusive_scan, .reduces = true, .one_group_only = true},
    {.call = reduce_and_scatter, .reduces = true, .one_group_only = true},
};

static void draw_root(struct plan *plan)
{
    const struct communicator *comm = plan->comm;
    int root = comm->inter ? draw(world_size) : comm->local.world[draw(comm->local.size)];
    plan->root = group_rank(&comm->peers, root);
    plan->is_root = root == me;
    plan->is_leaf = plan->root != NOBODY;
    if (!plan->is_leaf)
        plan->root = plan->is_root ? MPI_ROOT : MPI_PROC_NULL;
}

void collectives_call(void)
{
    struct plan plan = {.comm = communicators_draw()};
    int choice = draw(LENGTH(collectives));
    if (plan.comm->inter && collectives[choice].one_group_only)
        return;
    plan.type = collectives[choice].reduces ? types_basic() : types_draw();
    plan.blocking = draw(2);
    plan.in_place = draw(2) && !plan.comm->inter;
    plan.count = draw(MAX_COUNT);
    for (int from = 0; from < world_size; from++) {
        for (int to = 0; to < world_size; to++)
            plan.counts[from][to] = draw(MAX_COUNT);
    }
    draw_root(&plan);
    plan.out = scratch(plan.type.extent * MAX_COUNT * MAX_RANKS);
    plan.in = scratch(plan.type.extent * MAX_COUNT * MAX_RANKS);
    collectives[choice].call(&plan);
}
