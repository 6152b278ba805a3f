/* traced.c - writes the results folder of one simulated run with a trace. The records only give it
 * a job and its ranks: their times are not the trace's. */
#include "common/clock.h"
#include "common/log.h"
#include "common/options.h"
#include "common/saturating.h"
#include "common/units.h"
#include "proto/function.h"
#include "proto/trace_file.h"
#include "tests/bench/load/actor.h"
#include "tests/bench/load/noise.h"

#include <errno.h>

enum { JOB = 1, BYTES = 1024, STEP_NS = 100000, CALL_NS = 200, HOP_NS = 2000 };
enum { BLOCKING = TRACE_BEGINS | TRACE_ENDS };

#define INIT_NS NS_PER_MS

struct stream {
    struct codec *codec;
    FILE *file;
    uint64_t part;
    uint64_t clock_ns; /* how far its node's clock is ahead */
    uint32_t ranks;
    struct trace_position position;
    struct trace_block block;
    bool failed;
    struct error *err;
};

static int keep(void *file, const struct frame *frame, struct error *err)
{
    return fwrite(frame->bytes, frame->size, 1, file) == 1
               ? 0
               : error_set(err, "cannot write: %s", strerror(errno));
}

static void flush(struct stream *stream)
{
    struct frame frame;
    if (stream->block.count == 0)
        return;
    stream->failed = stream->failed ||
                     trace_block_encode(stream->codec, stream->part, stream->position,
                                        &stream->block, &frame, stream->err) != 0 ||
                     keep(stream->file, &frame, stream->err) != 0;
    stream->position.block++;
    stream->block.events_before += stream->block.count;
    stream->block.count = 0;
}

struct act {
    uint16_t function;
    uint8_t operation, flags;
    int32_t peer, tag;
    uint32_t request, number;
};

static void emit(struct stream *stream, struct act act, uint64_t start_ns, uint64_t end_ns)
{
    const bool moves = act.operation == TRACE_COLLECTIVE;
    stream->block.events[stream->block.count++] = (struct trace_event){
        .shape = {act.operation ? noise_of(1, 0) : 0, act.operation ? stream->ranks : 0, 0, 0,
                  act.peer, act.tag, act.function, act.operation, act.flags},
        .start_ns = stream->clock_ns + start_ns,
        .end_ns = stream->clock_ns + end_ns,
        .sent_bytes = moves || act.operation == TRACE_SEND ? BYTES : 0,
        .received_bytes =
            moves || (act.operation == TRACE_RECEIVE && act.flags & TRACE_ENDS) ? BYTES : 0,
        .request = act.request,
        .number = act.number};
    if (stream->block.count == trace_block_events(stream->ranks))
        flush(stream);
}

static int32_t neighbour(const struct stream *stream, uint32_t by)
{
    return (int32_t)((stream->position.rank + by) % stream->ranks);
}

static uint64_t posted_ns(int32_t rank, uint32_t step)
{
    return (uint64_t)(noise_share((uint64_t)rank, step) * STEP_NS * 0.7);
}

/* Each plays a rank's share of one step, which starts at `ns`. */
static void halo(struct stream *stream, uint32_t step, uint64_t ns)
{
    const int32_t left = neighbour(stream, stream->ranks - 1), right = neighbour(stream, 1);
    const uint64_t own_ns = ns + posted_ns(neighbour(stream, 0), step);
    const uint64_t done_ns = max_u64(own_ns, ns + posted_ns(left, step)) + HOP_NS;
    emit(stream, (struct act){FUNCTION_Irecv, TRACE_RECEIVE, TRACE_BEGINS, left, 0, 1, step + 1},
         own_ns, own_ns + CALL_NS);
    emit(stream, (struct act){FUNCTION_Isend, TRACE_SEND, TRACE_BEGINS, right, 0, 2, step + 1},
         own_ns + 300, own_ns + 500);
    emit(stream, (struct act){FUNCTION_Waitall, TRACE_RECEIVE, TRACE_ENDS, left, 0, 1, 0},
         own_ns + 600, done_ns);
    emit(stream,
         (struct act){FUNCTION_Waitall, TRACE_OTHER, TRACE_ENDS | TRACE_SAME_CALL, TRACE_UNKNOWN,
                      TRACE_UNKNOWN, 2, 0},
         own_ns + 600, done_ns);
    emit(stream,
         (struct act){FUNCTION_Allreduce, TRACE_COLLECTIVE, BLOCKING, TRACE_NOBODY,
                      FUNCTION_Allreduce, 0, step + 1},
         done_ns + CALL_NS, ns + STEP_NS * 3 / 4 + noise_of(stream->position.rank, step) % 500);
}

/* A token goes round, so that every rank waits on one chain. */
static void token(struct stream *stream, uint32_t step, uint64_t ns)
{
    const uint32_t rank = stream->position.rank;
    const uint64_t turn_ns = ns + (uint64_t)rank * HOP_NS;
    emit(stream,
         (struct act){FUNCTION_Send, TRACE_SEND, BLOCKING, neighbour(stream, 1), 0, 0, step + 1},
         turn_ns, turn_ns + CALL_NS);
    emit(stream,
         (struct act){FUNCTION_Recv, TRACE_RECEIVE, BLOCKING, neighbour(stream, stream->ranks - 1),
                      0, 0, 0},
         turn_ns + 300, turn_ns + (uint64_t)stream->ranks * HOP_NS - HOP_NS / 2);
}

/* Beside each message goes one with a new tag that is never received. Rank 0 takes no part. */
static void litter(struct stream *stream, uint32_t step, uint64_t ns)
{
    const int32_t rank = neighbour(stream, 0), other = rank == 1 ? 2 : 1;
    if (rank == 0 || rank > 2)
        return;
    emit(stream, (struct act){FUNCTION_Send, TRACE_SEND, BLOCKING, other, (int32_t)step + 2, 0, 0},
         ns, ns + CALL_NS);
    emit(stream, (struct act){FUNCTION_Send, TRACE_SEND, BLOCKING, other, 0, 0, step + 1}, ns + 300,
         ns + 500);
    emit(stream, (struct act){FUNCTION_Recv, TRACE_RECEIVE, BLOCKING, other, 0, 0, step + 1},
         ns + 600, ns + HOP_NS);
}

struct plan {
    void (*play)(struct stream *stream, uint32_t step, uint64_t ns);
    uint64_t steps, step_ns;
};

/* The token's first message to each rank but 0 is received before its first step. In `litter`,
 * every rank has a wildcard receive posted for the whole run, and waits for the others in a
 * barrier. */
static void write_rank(struct stream *stream, const struct plan *plan)
{
    const struct act lifecycle = {FUNCTION_Init, TRACE_OTHER, 0, TRACE_UNKNOWN,
                                  TRACE_UNKNOWN, 0,           0};
    const uint32_t rank = stream->position.rank;
    const uint64_t first_ns = 2 * INIT_NS, last_ns = first_ns + (plan->steps + 1) * plan->step_ns;
    emit(stream, lifecycle, 0, INIT_NS);
    if (plan->play == token && rank > 0)
        emit(stream,
             (struct act){FUNCTION_Recv, TRACE_RECEIVE, BLOCKING, (int32_t)rank - 1, 0, 0, 0},
             INIT_NS, first_ns + (uint64_t)rank * HOP_NS - HOP_NS / 2);
    if (plan->play == litter)
        emit(stream,
             (struct act){FUNCTION_Irecv, TRACE_RECEIVE, TRACE_BEGINS, TRACE_ANY, TRACE_ANY, 9, 0},
             INIT_NS, INIT_NS + CALL_NS);
    for (uint32_t step = 0; step < plan->steps; step++) {
        plan->play(stream, step, first_ns + step * plan->step_ns);
        /* The token stops at rank 0. */
        if (plan->play == token && rank > 0 && step + 1 == plan->steps && stream->block.count)
            stream->block.count--;
    }
    if (plan->play == litter) {
        emit(stream,
             (struct act){FUNCTION_Barrier, TRACE_COLLECTIVE, BLOCKING, TRACE_NOBODY,
                          FUNCTION_Barrier, 0, 1},
             rank == 1 || rank == 2 ? last_ns - HOP_NS : first_ns, last_ns);
        emit(stream,
             (struct act){FUNCTION_Wait, TRACE_OTHER, TRACE_ENDS | TRACE_CANCELLED, TRACE_UNKNOWN,
                          TRACE_UNKNOWN, 9, 0},
             last_ns, last_ns + CALL_NS);
    }
    struct act finalize = lifecycle;
    finalize.function = FUNCTION_Finalize;
    emit(stream, finalize, last_ns + HOP_NS, last_ns + INIT_NS);
    flush(stream);
}

static int write_records(const struct stage *stage, const struct subject *subject,
                         uint64_t duration_ns, struct error *err)
{
    char path[64];
    snprintf(path, sizeof path, "%s" FRAME_FILE_SUFFIX, subject->node);
    return actor_write_file(path, stage, subject, duration_ns, err);
}

/* MPI_Init returns up to 10 ms apart, by the nodes' own accounts. */
static int write_trace(const struct stage *stage, const struct subject *subject,
                       const struct plan *plan, struct error *err)
{
    static struct trace_event events[TRACE_BLOCK_EVENTS];
    const uint64_t part = noise_of(subject->job << 32, subject->first_rank);
    struct stream stream = {stage->codec,
                            fopen(trace_file_name(part).text, "wxe"),
                            part,
                            part % NS_PER_S,
                            subject->world_size,
                            .err = err};
    if (!stream.file)
        return error_set(err, "cannot create a file of the trace: %s", strerror(errno));
    for (uint32_t r = 0; r < subject->ranks; r++) {
        stream.position = (struct trace_position){subject->first_rank + r, 0, 0};
        stream.block = (struct trace_block){0, stream.clock_ns + part % (10 * NS_PER_MS),
                                            subject->start_unix_ns - stream.clock_ns, events, 0};
        write_rank(&stream, plan);
    }
    return fclose(stream.file) != 0 ? error_set(err, "cannot write: %s", strerror(errno))
                                    : -(int)stream.failed;
}

static int write_run(const struct stage *stage, uint32_t ranks, const struct plan *plan,
                     struct error *err)
{
    char node[24];
    const uint64_t duration_ns = plan->steps * plan->step_ns + 2 * NS_PER_MS;
    struct subject subject = {JOB, ranks, .node = node,
                              .start_unix_ns = clock_ns(CLOCK_REALTIME) - duration_ns};
    for (; subject.first_rank < ranks; subject.first_rank += NODE_RANKS) {
        snprintf(node, sizeof node, "node%05" PRIu32, subject.first_rank / NODE_RANKS);
        subject.ranks = (uint32_t)min_u64(NODE_RANKS, ranks - subject.first_rank);
        if (write_records(stage, &subject, duration_ns, err) != 0 ||
            write_trace(stage, &subject, plan, err) != 0)
            return -1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    uint64_t ranks = 16, events = 1000000;
    const char *pattern = "halo";
    const struct option_spec options[] = {
        {"ranks", OPTION_COUNT, &ranks, "N", "64 on a node", 0},
        {"events", OPTION_COUNT, &events, "N", "of all ranks together, about", 0},
        {"pattern", OPTION_TEXT, &pattern, "NAME", "halo, token or litter", 0},
        {0}};
    const struct command_spec command = {
        .name = "traced",
        .about = "Fills the current folder with the results of a simulated run that has a trace.",
        .example = "traced --ranks 128 --events 10000000",
        .options = options};
    enum exit_status status;
    if (options_parse(&command, argc, argv, &status) < 0)
        return (int)status;
    struct plan plan = {0};
    if (ranks >= 3 && strcmp(pattern, "halo") == 0)
        plan = (struct plan){halo, events / ranks / 5, STEP_NS};
    else if (ranks >= 3 && strcmp(pattern, "token") == 0)
        plan = (struct plan){token, events / ranks / 2, ranks * HOP_NS};
    else if (ranks >= 3 && strcmp(pattern, "litter") == 0)
        plan = (struct plan){litter, events / 6, HOP_NS + CALL_NS};
    if (!plan.steps || ranks > 100000 || events > 1000000000) {
        log_line(
            "give a known --pattern, 3 to 100,000 ranks, and from 6 events a rank to a billion");
        return EXIT_FAILURE;
    }
    struct error err;
    struct stage stage = {.codec = codec_create(&err), .keep = keep};
    stage.tables = stage.codec ? tables_create(0, &err) : NULL;
    const int result = stage.tables ? write_run(&stage, (uint32_t)ranks, &plan, &err) : -1;
    if (result != 0)
        log_line("%s", err.text);
    tables_destroy(stage.tables);
    codec_destroy(stage.codec);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
