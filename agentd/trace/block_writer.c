#include "agentd/trace/block_writer.h"

#include "agentd/trace/budget.h"
#include "proto/function.h"

/* For the block with which each stream ends. */
enum { LAST_BLOCK_BYTES = 160 };

#define LATEST_NS ((double)(UINT64_C(1) << 60))

void block_writer_open(struct block_writer *writer, struct trace_outlet *outlet, struct rank *rank,
                       uint32_t thread, struct stream_progress *progress)
{
    writer->outlet = outlet;
    writer->rank = rank;
    writer->thread = thread;
    writer->progress = progress;
    writer->has_read_names = false;
    writer->count = 0;
    if (outlet->ns_per_tick == 0) {
        outlet->anchor = rank->timebase->latest.monotonic;
        outlet->ns_per_tick = timebase_ns_per_tick(rank->timebase, TICKS_CPU);
    }
}

static bool counts_ns(const struct block_writer *writer)
{
    return writer->rank->identity.claimed.ticks_source != TICKS_CPU;
}

static uint64_t instant_ns(const struct block_writer *writer, uint64_t ticks)
{
    const struct trace_outlet *outlet = writer->outlet;
    if (counts_ns(writer))
        return min_u64(ticks, (uint64_t)LATEST_NS);
    const double since = (double)(int64_t)(ticks - outlet->anchor.ticks) * outlet->ns_per_tick;
    if (since > LATEST_NS || since < -LATEST_NS)
        return since > 0 ? (uint64_t)LATEST_NS : 0;
    const int64_t ns = (int64_t)outlet->anchor.ns + (int64_t)since;
    return ns > 0 ? (uint64_t)ns : 0;
}

static uint64_t init_ns(const struct block_writer *writer)
{
    return instant_ns(writer, writer->rank->identity.claimed.init_end_ticks);
}

/* False if it takes more than `room`. A block that is lost later shows as missing to readers. */
static bool write_block(struct block_writer *writer, uint64_t room)
{
    const struct trace_outlet *outlet = writer->outlet;
    struct stream_progress *progress = writer->progress;
    struct rank *rank = writer->rank;
    const struct trace_position position = {rank->identity.claimed.world_rank, writer->thread,
                                            progress->blocks};
    const struct trace_block block = {progress->events, init_ns(writer), outlet->origin_unix_ns,
                                      writer->events, writer->count};
    struct frame frame;
    struct error err;
    const bool encoded =
        trace_block_encode(outlet->codec, outlet->part, position, &block, &frame, &err) == 0;
    if (encoded && frame.size > room)
        return false;
    frame.owner = rank->identity.uid;
    if (encoded && outlet->keep(outlet->context, &frame) == 0)
        rank->trace.spent_bytes = saturating_sum(rank->trace.spent_bytes, frame.size);
    else
        rank->trace_losses |= TRACE_LOSS_BLOCKS;
    progress->events += writer->count;
    progress->blocks++;
    return true;
}

void block_writer_flush(struct block_writer *writer)
{
    if (writer->count == 0)
        return;
    struct rank *rank = writer->rank;
    const uint64_t room = saturating_between((uint64_t)rank->trace_threads * LAST_BLOCK_BYTES,
                                             trace_budget_left(rank));
    while (writer->count > 0 && !write_block(writer, room)) {
        rank->trace.is_over = true;
        rank->trace_losses |= TRACE_LOSS_BUDGET;
        writer->count /= 2;
        writer->progress->end_ns =
            writer->count ? writer->events[writer->count - 1].end_ns : writer->events[0].start_ns;
    }
    writer->count = 0;
}

static void append(struct block_writer *writer)
{
    const struct trace_event *event = &writer->events[writer->count++];
    writer->progress->end_ns = event->end_ns;
    writer->progress->is_in_call = event->shape.operation != TRACE_GAP;
    if (writer->count == trace_block_events(writer->rank->identity.claimed.world_size))
        block_writer_flush(writer);
}

static uint32_t module_of(struct block_writer *writer, uint32_t row)
{
    struct rank *rank = writer->rank;
    if (row > rank->names.module_count && !writer->has_read_names) {
        segment_names_read(&rank->names, rank->segment_fd);
        writer->has_read_names = true;
    }
    const struct module_name *module = segment_names_module(&rank->names, row);
    return module ? module->short_digest : 0;
}

/* The hook's estimate for a streak may stand for earlier polls too. */
static uint64_t polls_ns(struct block_writer *writer, uint64_t ticks, uint64_t span_ns)
{
    uint64_t *owed_ns = &writer->progress->owed_ns;
    *owed_ns = saturating_sum(
        *owed_ns, saturating_scaled(ticks, counts_ns(writer) ? 1 : writer->outlet->ns_per_tick));
    const uint64_t ns = min_u64(*owed_ns, span_ns);
    *owed_ns -= ns;
    return ns;
}

static void add_suspension(struct block_writer *writer, uint64_t from_ns, uint64_t until_ns,
                           uint64_t inside_next_ns)
{
    const uint64_t start_ns = max_u64(from_ns, writer->progress->end_ns);
    writer->events[writer->count] = (struct trace_event){
        .shape = {.peer = TRACE_UNKNOWN, .tag = TRACE_GAP_SUSPENDED, .operation = TRACE_GAP},
        .start_ns = start_ns,
        .end_ns = max_u64(until_ns, start_ns),
        .sent_bytes = inside_next_ns};
    append(writer);
}

/* The stops since the last event, and during this one. */
static void add_suspensions(struct block_writer *writer, const struct ring_event *event)
{
    const struct segment_suspension_ledger *ledger = writer->rank->suspension.ledger;
    if (!ledger || (event->flags & TRACE_SAME_CALL) || event->operation == TRACE_GAP)
        return;
    const uint64_t start_ns = instant_ns(writer, event->start_ticks);
    for (uint32_t i = 0; i < ledger->suspension_count && writer->progress->end_ns; i++) {
        const struct segment_suspension *stop = &ledger->suspensions[i];
        const uint64_t until_ns = min_u64(instant_ns(writer, stop->until_ticks), start_ns);
        const uint64_t from_ns =
            max_u64(instant_ns(writer, stop->from_ticks), writer->progress->end_ns);
        if (until_ns >= from_ns + SUSPENSION_SHORTEST_NS / 2 && !writer->rank->trace.is_over)
            add_suspension(writer, from_ns, until_ns, 0);
    }
    const uint64_t inside_ns =
        saturating_scaled(ledger_stopped_ticks(ledger, event->start_ticks, event->end_ticks),
                          counts_ns(writer) ? 1 : writer->outlet->ns_per_tick);
    if (inside_ns >= SUSPENSION_SHORTEST_NS / 2 && !writer->rank->trace.is_over)
        add_suspension(writer, start_ns, start_ns, inside_ns);
}

void block_writer_add(struct block_writer *writer, const struct ring_event *event)
{
    add_suspensions(writer, event);
    if (writer->rank->trace.is_over)
        return;
    const uint32_t world_size = writer->rank->identity.claimed.world_size;
    const union segment_site site = {.word = event->site_word};
    const uint32_t module = module_of(writer, site.module);
    const bool goes_on = (event->flags & TRACE_SAME_CALL) && writer->progress->is_in_call;
    struct trace_event *out = &writer->events[writer->count];
    out->shape = (struct trace_shape){
        .communicator = event->communicator,
        .members = event->members <= world_size ? event->members : 0,
        .module = module,
        .offset = module ? site.offset : 0,
        .peer = event->peer >= TRACE_NOBODY && event->peer < (int32_t)world_size ? event->peer
                                                                                 : TRACE_UNKNOWN,
        .tag = event->tag,
        .function = site.function < FUNCTION_ID_LIMIT ? site.function : FUNCTION_NONE,
        .operation = event->operation < TRACE_OPERATION_COUNT ? event->operation : TRACE_OTHER,
        .flags = goes_on ? event->flags : event->flags & (uint8_t)~TRACE_SAME_CALL};
    if (!goes_on)
        writer->progress->start_ns =
            max_u64(instant_ns(writer, event->start_ticks), writer->progress->end_ns);
    out->start_ns = writer->progress->start_ns;
    out->end_ns = goes_on ? writer->progress->end_ns
                          : max_u64(instant_ns(writer, event->end_ticks), out->start_ns);
    out->sent_bytes = event->sent_bytes;
    out->received_bytes = event->received_bytes;
    out->request = event->request;
    out->number = event->number;
    if (event->operation == TRACE_POLLS)
        out->mpi_ns = polls_ns(writer, event->sent_bytes, out->end_ns - out->start_ns);
    else if (event->operation == TRACE_GAP && event->tag != TRACE_GAP_UNTRACED)
        out->shape.tag = TRACE_GAP_PAUSE;
    append(writer);
}

static void describe_gap(struct block_writer *writer, enum trace_gap_cause cause, uint64_t lost,
                         uint64_t until_ticks)
{
    const uint64_t start_ns = max_u64(writer->progress->end_ns, init_ns(writer));
    const uint64_t end_ns = max_u64(instant_ns(writer, until_ticks), start_ns);
    /* An earlier agent's stream may have the time before. */
    const bool resumes = cause == TRACE_GAP_MISSING && !writer->progress->end_ns;
    writer->events[writer->count] = (struct trace_event){
        .shape = {.peer = TRACE_UNKNOWN, .tag = (int32_t)cause, .operation = TRACE_GAP},
        .start_ns = resumes ? end_ns : start_ns,
        .end_ns = end_ns,
        .number = (uint32_t)min_u64(lost, UINT32_MAX)};
}

void block_writer_add_gap(struct block_writer *writer, enum trace_gap_cause cause, uint64_t lost,
                          uint64_t until_ticks)
{
    if (writer->rank->trace.is_over)
        return;
    describe_gap(writer, cause, lost, until_ticks);
    append(writer);
}

void block_writer_end(struct block_writer *writer, enum trace_gap_cause cause)
{
    describe_gap(writer, cause, 0, 0);
    writer->count = 1;
    write_block(writer, trace_budget_left(writer->rank));
    writer->count = 0;
}
