/* run.c - keep the records of a run's parts. */
#include "aggregatord/analysis/model/part.h"

#include <inttypes.h>
#include <string.h>

struct run *run_create(struct error *err)
{
    return rows_create(1, sizeof(struct run), err);
}

static void *take(void *arena, size_t size)
{
    return arena_take(arena, size);
}

static void leave(void *arena, void *pointer)
{
    (void)arena;
    (void)pointer;
}

ProtobufCAllocator run_allocator(struct run *run, enum frame_kind kind)
{
    return (ProtobufCAllocator){take, leave,
                                kind == FRAME_TIMELINE ? &run->timelines : &run->states};
}

void run_drop_timelines(struct run *run)
{
    for (size_t p = 0; p < run->part_count; p++) {
        struct part *part = &run->parts[p];
        free(part->timelines);
        part->timelines = NULL;
        part->timeline_count = 0;
        part->lacks_timelines = false;
    }
    arena_empty(&run->timelines);
}

void run_drop_frames(struct run *run)
{
    for (size_t p = 0; p < run->part_count; p++)
        run->parts[p].frame = (struct frame){0};
    arena_empty(&run->frames);
}

void run_destroy(struct run *run)
{
    if (!run)
        return;
    run_drop_timelines(run);
    run_drop_frames(run);
    arena_empty(&run->states);
    replayed_destroy(run->trace.replayed);
    free(run->parts);
    free(run);
}

struct run_trace *run_trace(struct run *run)
{
    return &run->trace;
}

static bool keep_part(struct run *run, struct part part)
{
    if (!ARRAY_RESERVE(run->parts, run->part_count, 1))
        return false;
    run->parts[run->part_count++] = part;
    return true;
}

static bool keep_timeline(struct part *part, const Wire__Record *record)
{
    if (!ARRAY_RESERVE(part->timelines, part->timeline_count, 1))
        return false;
    part->timelines[part->timeline_count++] = record;
    return true;
}

static bool keep_record(struct part *part, const struct frame_header *header,
                        const Wire__Record *record)
{
    if (header->kind == FRAME_TIMELINE)
        return keep_timeline(part, record);
    if (header->sequence <= part->sequence)
        return true;
    part->sequence = header->sequence;
    part->totals_record = header->kind == FRAME_TOTALS ? record : NULL;
    if (header->kind == FRAME_DETAIL)
        part->detail = record;
    return true;
}

int run_adopt(struct run *run, const struct frame_header *header, const Wire__Record *record,
              bool silent, struct error *err)
{
    struct part *last = run->part_count ? &run->parts[run->part_count - 1] : NULL;
    const bool known = last && last->id == header->part;
    if (!known && header->kind != FRAME_DETAIL)
        return error_set(err, "part %016" PRIx64 " does not begin with a detail", header->part);
    const struct part fresh = {.id = header->part, .sequence = header->sequence, .detail = record};
    if (!(known ? keep_record(last, header, record) : keep_part(run, fresh)))
        return error_set(err, "out of memory for the records of a run");
    run->parts[run->part_count - 1].silent = silent;
    return 0;
}

int run_keep_frame(struct run *run, const struct frame *frame, struct error *err)
{
    uint8_t *bytes = arena_take(&run->frames, frame->size);
    if (!bytes)
        return error_set(err, "out of memory for the records of a run");
    struct frame *kept = &run->parts[run->part_count - 1].frame;
    *kept = *frame;
    kept->bytes = memcpy(bytes, frame->bytes, frame->size);
    return 0;
}

int run_absorb(struct run *run, struct run *other, struct error *err)
{
    arena_absorb(&run->states, &other->states);
    arena_absorb(&run->timelines, &other->timelines);
    arena_absorb(&run->frames, &other->frames);
    for (; other->part_count > 0; other->part_count--)
        if (!keep_part(run, other->parts[other->part_count - 1]))
            return error_set(err, "out of memory for the records of a run");
    return 0;
}

void run_count_timelines(struct run *run)
{
    for (struct part *part = run->parts; part < run->parts + run->part_count; part++) {
        const size_t count = part->timeline_count;
        part->lacks_timelines = part_newest(part)->timelines_before > count ||
                                (count && part->timelines[count - 1]->timelines_before >= count);
    }
}

const char *run_state_name(enum run_state state)
{
    static const char *const names[RUN_STATE_COUNT] = {
        [RUN_RUNNING] = "running",
        [RUN_FINISHED] = "finished",
        [RUN_ABORTED] = "aborted",
        [RUN_LOST] = "lost",
    };
    return names[state];
}

enum run_state run_state_of_rank(uint32_t rank_state)
{
    return rank_state == WIRE__RANK_STATE__RANK_RUNNING    ? RUN_RUNNING
           : rank_state == WIRE__RANK_STATE__RANK_FINISHED ? RUN_FINISHED
                                                           : RUN_ABORTED;
}

enum run_state run_state_among(const bool has[RUN_STATE_COUNT])
{
    return has[RUN_RUNNING]   ? RUN_RUNNING
           : has[RUN_ABORTED] ? RUN_ABORTED
           : has[RUN_LOST]    ? RUN_LOST
                              : RUN_FINISHED;
}
