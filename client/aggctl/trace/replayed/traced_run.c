#include "client/aggctl/trace/replayed/traced_run.h"

#include "client/aggctl/text/field.h"
#include "client/aggctl/views/output_file.h"
#include "common/sentence.h"

#include <inttypes.h>

static void list_lanes(struct traced_run *run)
{
    const struct trace_source *source = run->source;
    const struct trace_stream *stream = source->streams, *end = stream + source->stream_count;
    for (uint32_t rank = 0; rank < source->world_size; rank++) {
        run->first_lanes[rank] = run->lane_count;
        run->lanes[run->lane_count++] = (struct trace_lane){.rank = rank};
        for (; stream < end && stream->rank == rank; stream++) {
            run->lane_count += run->lanes[run->lane_count - 1].thread != stream->thread;
            run->lanes[run->lane_count - 1] =
                (struct trace_lane){rank, stream->thread, stream->node};
        }
    }
}

int traced_run_open(struct traced_run *run, const struct chosen_trace *trace, json_t *report,
                    struct error *err)
{
    const struct trace_source *source = trace->source;
    *run = (struct traced_run){
        .source = source,
        .report = report,
        .names = call_names_create(trace, report),
        .lanes = calloc(source->world_size + source->stream_count, sizeof *run->lanes),
        .first_lanes = calloc(source->world_size, sizeof *run->first_lanes),
    };
    if (!run->names || !run->lanes || !run->first_lanes)
        return error_set(err, "out of memory");
    snprintf(run->title, sizeof run->title, "job %s, run %" PRIu64,
             mention(field_text(report, "job")).text, field_count(report, "run"));
    list_lanes(run);
    return 0;
}

void traced_run_close(struct traced_run *run)
{
    replayed_destroy(run->replayed);
    call_names_destroy(run->names);
    free(run->lanes);
    free(run->first_lanes);
    *run = (struct traced_run){0};
}

/* An interrupted replay finds every further block unreadable, and so comes to its end at once. */
static int read_unless_interrupted(void *context, size_t stream, uint32_t index,
                                   struct trace_block *block, struct error *err)
{
    const struct trace_source *source = ((const struct traced_run *)context)->source;
    return output_is_interrupted() ? error_set(err, "interrupted")
                                   : source->read(source->context, stream, index, block, err);
}

int traced_run_replay(struct traced_run *run, const struct replay_visitor *visitor,
                      struct error *err)
{
    struct trace_source source = *run->source;
    source.read = read_unless_interrupted;
    source.context = run;
    replayed_destroy(run->replayed);
    run->replayed = replay_run(&source, &run->options, visitor, err);
    if (output_is_interrupted())
        return error_set(err, "interrupted");
    return run->replayed ? 0 : -1;
}
