/* Traces: the blocks of a small run, with forged events, labels and columns, in files that are then
 * damaged. The reader gives only what its contract allows, and the replay takes whatever it gives.
 */
#include "aggregatord/analysis/replay/replay.h"
#include "aggregatord/store/traces/trace_reader.h"
#include "common/units.h"
#include "proto/function.h"
#include "proto/trace_file.h"
#include "tests/fuzz/support/samples.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum { PARTS = 2, PART_RANKS = 2, WORLD = PARTS * PART_RANKS, EVENTS = 16, FILE_BYTES = 64 * 1024 };

struct forged_stream {
    struct trace_event events[EVENTS];
    uint32_t count;
    uint32_t blocks;
    uint32_t rounds;
    uint64_t events_before;
    uint64_t now_ns;
};

static struct forged_run {
    struct forged_stream streams[WORLD];
    struct {
        uint8_t bytes[FILE_BYTES];
        size_t size;
    } files[PARTS];
    bool is_damaged;
} run;

static void append(size_t part, const struct frame *frame)
{
    size_t *size = &run.files[part].size;
    if (frame->size > FILE_BYTES - *size) {
        run.is_damaged = true;
        return;
    }
    memcpy(run.files[part].bytes + *size, frame->bytes, frame->size);
    *size += frame->size;
}

/* With an input, the block's label and its header's fields are forged. */
static void flush(uint32_t rank, struct input *input)
{
    struct forged_stream *stream = &run.streams[rank];
    if (stream->count == 0)
        return;
    uint64_t part = rank / PART_RANKS + 1;
    struct trace_position position = {rank, 0, stream->blocks++};
    struct trace_block block = {stream->events_before, 1000, NS_PER_S, stream->events,
                                stream->count};
    stream->events_before += stream->count;
    stream->count = 0;
    if (input) {
        part += input_below(input, 8) / 7;
        position = (struct trace_position){(rank + (uint32_t)input_below(input, 8) / 4 * WORLD / 2),
                                           (uint32_t)input_below(input, 2),
                                           (uint32_t)input_number(input, position.block)};
        block.events_before = input_number(input, block.events_before);
        block.init_ns = input_number(input, block.init_ns);
        block.origin_unix_ns = input_number(input, block.origin_unix_ns);
    }
    struct frame frame;
    struct error err;
    REQUIRE(trace_block_encode(samples_get()->codec, part, position, &block, &frame, &err) == 0,
            "%s", err.text);
    append(rank / PART_RANKS, &frame);
}

static struct trace_event *add_event(uint32_t rank, enum trace_operation operation, uint32_t peer)
{
    struct forged_stream *stream = &run.streams[rank];
    if (stream->count == EVENTS)
        flush(rank, NULL);
    struct trace_event *event = &stream->events[stream->count++];
    const uint64_t start_ns = stream->now_ns + 1000 * (uint64_t)(rank + 1);
    stream->now_ns = start_ns + 5000;
    *event = (struct trace_event){.shape = {1, WORLD, .peer = (int32_t)(peer % WORLD),
                                            .function = 5, .operation = (uint8_t)operation,
                                            .flags = TRACE_BEGINS | TRACE_ENDS},
                                  .start_ns = start_ns,
                                  .end_ns = stream->now_ns,
                                  .sent_bytes = 8,
                                  .number = stream->rounds};
    return event;
}

static void add_round(void)
{
    for (uint32_t rank = 0; rank < WORLD; rank++) {
        run.streams[rank].rounds++;
        add_event(rank, TRACE_SEND, rank + 1);
        add_event(rank, TRACE_RECEIVE, rank + WORLD - 1);
        add_event(rank, TRACE_COLLECTIVE, 0);
    }
}

static void forge_field(struct trace_event *event, struct input *input)
{
    struct trace_shape *shape = &event->shape;
    switch (input_below(input, 10)) {
    case 0:
        shape->communicator = input_number(input, shape->communicator);
        break;
    case 1:
        shape->members = (uint32_t)input_number(input, shape->members);
        break;
    case 2:
        shape->peer = (int32_t)(uint32_t)(input_number(input, WORLD) - 3);
        break;
    case 3:
        shape->tag = (int32_t)(uint32_t)(input_number(input, 3) - 3);
        break;
    case 4:
        shape->function = (uint16_t)input_below(input, FUNCTION_ID_LIMIT);
        break;
    case 5:
        event->start_ns = input_number(input, event->start_ns);
        break;
    case 6:
        event->end_ns = input_number(input, event->end_ns);
        break;
    case 7:
        event->sent_bytes = input_number(input, event->sent_bytes);
        break;
    case 8:
        event->received_bytes = input_number(input, event->received_bytes);
        break;
    default:
        event->number = (uint32_t)input_number(input, event->number);
    }
}

static void change(struct input *input)
{
    enum { ADD_ROUND, ADD_EVENT, FORGE_FIELD, FORGE_BLOCK, ADD_PAYLOAD, DAMAGE, CHANGES };
    const size_t choice = input_below(input, CHANGES);
    const uint32_t rank = (uint32_t)input_below(input, WORLD), part = rank / PART_RANKS;
    struct forged_stream *stream = &run.streams[rank];
    run.is_damaged |= choice >= FORGE_FIELD;
    if (choice == ADD_ROUND) {
        add_round();
    } else if (choice == ADD_EVENT) {
        const size_t operation = input_below(input, TRACE_OPERATION_COUNT);
        struct trace_event *event =
            add_event(rank, (enum trace_operation)operation, (uint32_t)input_below(input, WORLD));
        event->shape.flags = (uint8_t)input_below(input, 256);
        event->request = (uint32_t)input_below(input, 4);
    } else if (choice == FORGE_FIELD && stream->count > 0) {
        forge_field(&stream->events[input_below(input, stream->count)], input);
    } else if (choice == FORGE_BLOCK) {
        flush(rank, input);
    } else if (choice == ADD_PAYLOAD) {
        const struct trace_position position = {rank, 0, stream->blocks++};
        const struct frame_header header = {FRAME_TRACE, false, part + 1,
                                            trace_position_packed(position)};
        const struct frame frame = samples_frame(&header, input_piece(input));
        append(part, &frame);
    } else if (choice == DAMAGE) {
        flush(rank, NULL);
        run.files[part].size =
            samples_damage(run.files[part].bytes, run.files[part].size, FILE_BYTES, input);
    }
}

static void add_file(struct trace_reader *reader, uint32_t part)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", fuzz_scratch(), trace_file_name(part + 1).text);
    unlink(path);
    const int fd = open(path, O_WRONLY | O_CREAT, 0600);
    const size_t size = run.files[part].size;
    REQUIRE(fd >= 0 && write(fd, run.files[part].bytes, size) == (ssize_t)size, "cannot write %s",
            path);
    close(fd);
    const uint32_t ranks[PART_RANKS] = {part * PART_RANKS, part * PART_RANKS + 1};
    const struct trace_part added = {part + 1, part ? "n2" : "n1", ranks, PART_RANKS,
                                     .to = UINT64_MAX};
    struct error err;
    REQUIRE(trace_reader_add(reader, &added, &err) == 0, "%s", err.text);
}

static void check_source(const struct trace_source *source)
{
    struct trace_block block = {0};
    uint64_t events[WORLD] = {0};
    for (size_t i = 0; i < source->stream_count; i++) {
        const struct trace_stream *stream = &source->streams[i];
        REQUIRE(stream->rank < WORLD && stream->part == stream->rank / PART_RANKS + 1, "rank %u",
                stream->rank);
        REQUIRE(i == 0 || stream[-1].rank * TRACE_THREADS + stream[-1].thread <
                              stream->rank * TRACE_THREADS + stream->thread,
                "stream %zu", i);
        for (uint32_t index = 0; index < stream->block_count; index++) {
            struct error err = {""};
            if (fuzz_accepted(source->read(source->context, i, index, &block, &err) == 0, &err))
                events[stream->rank] += block.count;
        }
    }
    free(block.events);
    for (uint32_t rank = 0; !run.is_damaged && rank < WORLD; rank++)
        REQUIRE(source->damaged == 0 && events[rank] == run.streams[rank].events_before, "rank %u",
                rank);
}

static int on_begin(void *span, uint64_t span_ns, uint64_t origin_unix_ns, struct error *err)
{
    (void)origin_unix_ns;
    (void)err;
    *(uint64_t *)span = span_ns;
    return 0;
}

static int on_call(void *span, const struct replayed_call *call, struct error *err)
{
    (void)err;
    REQUIRE(call->rank < WORLD && call->event_count > 0 && call->cause < WORLD, "rank %u",
            call->rank);
    const struct trace_event *event = &call->events->event;
    REQUIRE(event->start_ns <= event->end_ns && event->end_ns <= *(uint64_t *)span,
            "a call's times");
    return 0;
}

static int on_message(void *span, const struct replayed_message *message, struct error *err)
{
    (void)err;
    REQUIRE(message->sent.rank < WORLD && message->received.rank < WORLD, "a message's ranks");
    REQUIRE(message->sent.ns <= message->received.ns && message->received.ns <= *(uint64_t *)span,
            "a message's times");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    memset(&run, 0, sizeof run);
    add_round();
    for (struct input input = {data, size}; input.size > 0;)
        change(&input);
    for (uint32_t rank = 0; rank < WORLD; rank++)
        flush(rank, NULL);
    struct error err;
    const struct trace_reader_settings settings = {.world_size = WORLD, .folder = fuzz_scratch()};
    struct trace_reader *reader = trace_reader_create(&settings, &err);
    REQUIRE(reader, "%s", err.text);
    for (uint32_t part = 0; part < PARTS; part++)
        add_file(reader, part);
    const struct trace_source *source = trace_reader_finish(reader, &err);
    REQUIRE(source, "%s", err.text);
    check_source(source);
    const struct replay_visitor visitor = {
        .begin = on_begin, .call = on_call, .message = on_message, .context = &(uint64_t){0}};
    struct replayed *replayed = replay_run(source, NULL, &visitor, &err);
    REQUIRE(replayed, "%s", err.text);
    replayed_destroy(replayed);
    trace_reader_destroy(reader);
    return 0;
}
